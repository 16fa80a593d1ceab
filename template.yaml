AWSTemplateFormatVersion: '2010-09-09'
Transform: AWS::Serverless-2016-10-31
Description: The functions behind Custom::EksDrain and Custom::EksSweep (eks-teardown)

Parameters:
  AllowedStacks:
    Type: CommaDelimitedList
    Description: Names of the root stacks that may use these functions, separated by commas.
    AllowedPattern: '[A-Za-z][-A-Za-z0-9]*'
    ConstraintDescription: must be stack names separated by commas, with no ARN and no wildcard
  VpcId:
    Type: String
    Description: >-
      The only VPC whose security groups and network interfaces the functions may change, or * if it does not exist
      yet.
    AllowedPattern: 'vpc-[0-9a-f]+|\*'
    ConstraintDescription: must be a VPC id such as vpc-0123456789abcdef0, or * for any VPC
  ClusterName:
    Type: String
    Default: '*'
    Description: >-
      The only cluster whose load balancers and instances the functions may delete, or * for those of any cluster.
    AllowedPattern: '[0-9A-Za-z][-_0-9A-Za-z]{0,99}|\*'
    ConstraintDescription: must be one cluster's name, not its ARN, or * for any cluster
  SubnetIds:
    Type: CommaDelimitedList
    Default: ''
    Description: >-
      For a private or address-restricted endpoint, subnets for Drain's function that have a route to the AWS APIs and
      S3.
    AllowedPattern: '(subnet-[0-9a-f]+)?'
    ConstraintDescription: must be subnet ids separated by commas
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ''
    Description: >-
      With SubnetIds, security groups that the cluster admits on port 443. They must outlive the cluster's stack.
    AllowedPattern: '(sg-[0-9a-f]+)?'
    ConstraintDescription: must be security group ids separated by commas
  KubernetesRoleArns:
    Type: CommaDelimitedList
    Default: ''
    Description: Roles that a Drain's RoleArn may name.
    AllowedPattern: '(arn:[-a-z]+:iam::[0-9]{12}:role/[-\w+=.@/]+)?'
    ConstraintDescription: must be role ARNs separated by commas
  HostedZoneIds:
    Type: CommaDelimitedList
    Default: ''
    Description: Zones that a HostedZoneIds property may name, or * if they do not exist yet.
    AllowedPattern: '[A-Z0-9]*|\*'
    ConstraintDescription: must be bare zone ids such as Z0123456789ABC separated by commas, or * for any zone
  AllowDeleteVolumes:
    Type: String
    Default: 'false'
    AllowedValues: ['true', 'false']
    Description: Grant what the DeleteVolumes property needs.
  AllowOverrideDeletionProtection:
    Type: String
    Default: 'false'
    AllowedValues: ['true', 'false']
    Description: Grant what the OverrideDeletionProtection property needs.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 7, 14, 30, 60, 90, 180, 365]
    Description: How long the functions' logs are kept.

Rules:
  SubnetsNeedGroups:
    RuleCondition: !Not [{ 'Fn::EachMemberEquals': [!Ref SubnetIds, ''] }]
    Assertions:
      - Assert: !Not [{ 'Fn::EachMemberEquals': [!Ref SecurityGroupIds, ''] }]
        AssertDescription: SubnetIds needs SecurityGroupIds too

Conditions:
  InVpc: !Not [!Equals [!Join ['', !Ref SubnetIds], '']]
  AssumeRole: !Not [!Equals [!Join ['', !Ref KubernetesRoleArns], '']]
  Zones: !Not [!Equals [!Join ['', !Ref HostedZoneIds], '']]
  Volumes: !Equals [!Ref AllowDeleteVolumes, 'true']
  Override: !Equals [!Ref AllowOverrideDeletionProtection, 'true']
  Unnamed: !Equals [!Ref ClusterName, '*']
  Named: !Not [!Condition Unnamed]
  OverrideNamed: !And [!Condition Override, !Condition Named]
  OverrideUnnamed: !And [!Condition Override, !Condition Unnamed]

Globals:
  Function:
    # `sam build` copies this folder before it runs the Makefile. The root would bring target/ along.
    CodeUri: scripts
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [x86_64]
    MemorySize: 512
    Timeout: 900
    # Long work goes on in a fresh invocation of the same function.
    RecursiveLoop: Allow
    Environment:
      Variables:
        ALLOWED_STACKS: !Join [',', !Ref AllowedStacks]

Resources:
  # A ServiceToken can never change: renaming either function strands every stack that uses it.
  DrainFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: ., WorkingDirectory: . }
    Properties:
      Description: 'eks-teardown: Drain'
      Role: !GetAtt DrainRole.Arn
      LoggingConfig: { LogGroup: !Ref DrainLogs }
      VpcConfig: !If [InVpc, { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }, !Ref AWS::NoValue]

  SweepFunction:
    Type: AWS::Serverless::Function
    Metadata: { BuildMethod: makefile, ContextPath: ., WorkingDirectory: . }
    Properties:
      Description: 'eks-teardown: Sweep'
      Role: !GetAtt SweepRole.Arn
      LoggingConfig: { LogGroup: !Ref SweepLogs }

  DrainLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  SweepLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties: { RetentionInDays: !Ref LogRetentionDays }

  # Lambda reclaims an idle function's network interfaces after 14 days, and then fails its next invocation.
  KeepWarm:
    Type: AWS::Events::Rule
    Condition: InVpc
    Properties:
      ScheduleExpression: rate(7 days)
      Targets: [{ Id: Drain, Arn: !GetAtt DrainFunction.Arn, Input: '{"KeepWarm": true}' }]

  KeepWarmPermission:
    Type: AWS::Lambda::Permission
    Condition: InVpc
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref DrainFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt KeepWarm.Arn

  # Generated from here by `npm run template` in cdk/. Edit cdk/src/private/permissions.ts instead.
  DrainRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      Policies:
        - PolicyName: Runtime
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource:
                  Fn::Sub: ${DrainLogs.Arn}
              - Fn::If:
                  - InVpc
                  - Effect: Allow
                    Action:
                      - ec2:AssignPrivateIpAddresses
                      - ec2:CreateNetworkInterface
                      - ec2:DeleteNetworkInterface
                      - ec2:DescribeNetworkInterfaces
                      - ec2:DescribeSubnets
                      - ec2:UnassignPrivateIpAddresses
                    Resource: '*'
                    Condition:
                      'Null':
                        lambda:SourceFunctionArn: 'true'
                  - Ref: AWS::NoValue
  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal:
              Service: lambda.amazonaws.com
      Policies:
        - PolicyName: Runtime
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action:
                  - logs:CreateLogStream
                  - logs:PutLogEvents
                Resource:
                  Fn::Sub: ${SweepLogs.Arn}
  SharedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles:
        - Ref: DrainRole
        - Ref: SweepRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action:
              - ec2:DescribeInstances
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSecurityGroupRules
              - ec2:DescribeSecurityGroups
              - ec2:DescribeVolumes
              - ec2:DescribeVpcEndpointServiceConfigurations
              - elasticloadbalancing:DescribeLoadBalancerAttributes
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTags
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
            Resource: '*'
          - Effect: Allow
            Action:
              - cloudformation:DescribeStacks
              - cloudformation:GetTemplate
              - cloudformation:ListStackResources
            Resource:
              Fn::Split:
                - ','
                - Fn::Sub:
                    - arn:*:cloudformation:*:*:stack/${List0}/*,arn:*:cloudformation:*:*:stack/${List1}-*/*
                    - List0:
                        Fn::Join:
                          - /*,arn:*:cloudformation:*:*:stack/
                          - Ref: AllowedStacks
                      List1:
                        Fn::Join:
                          - -*/*,arn:*:cloudformation:*:*:stack/
                          - Ref: AllowedStacks
          - Effect: Allow
            Action: eks:DescribeCluster
            Resource:
              Fn::Sub: arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
          - Effect: Allow
            Action: acm:DescribeCertificate
            Resource:
              Fn::Sub: arn:${AWS::Partition}:acm:${AWS::Region}:${AWS::AccountId}:certificate/*
          - Effect: Allow
            Action:
              - ec2:DescribeLaunchTemplates
              - iam:ListInstanceProfiles
            Resource: '*'
          - Effect: Allow
            Action: ec2:DescribeInstanceAttribute
            Resource:
              Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
          - Effect: Allow
            Action: iam:ListInstanceProfileTags
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/${ClusterName}_*
              - Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*/${ClusterName}_*
          - Effect: Allow
            Action:
              - ec2:DeleteNetworkInterface
              - ec2:DeleteSecurityGroup
              - ec2:RevokeSecurityGroupEgress
              - ec2:RevokeSecurityGroupIngress
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:network-interface/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:security-group/*
            Condition:
              ArnLike:
                ec2:Vpc:
                  Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:*:vpc/${VpcId}
          - Effect: Allow
            Action:
              - elasticloadbalancing:DeleteLoadBalancer
              - elasticloadbalancing:DeleteTargetGroup
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/elbv2.k8s.aws/cluster:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - elasticloadbalancing:DeleteLoadBalancer
              - elasticloadbalancing:DeleteTargetGroup
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/ingress.k8s.aws/cluster:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - elasticloadbalancing:DeleteLoadBalancer
              - elasticloadbalancing:DeleteTargetGroup
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/eks:eks-cluster-name:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - elasticloadbalancing:DeleteLoadBalancer
              - elasticloadbalancing:DeleteTargetGroup
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/KubernetesCluster:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - ec2:DeleteLaunchTemplate
              - ec2:TerminateInstances
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/eks:eks-cluster-name:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - ec2:DeleteLaunchTemplate
              - ec2:TerminateInstances
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/karpenter.sh/managed-by:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - ec2:DeleteLaunchTemplate
              - ec2:TerminateInstances
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/karpenter.k8s.aws/cluster:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - ec2:DeleteLaunchTemplate
              - ec2:TerminateInstances
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/KubernetesCluster:
                  Ref: ClusterName
          - Effect: Allow
            Action:
              - iam:DeleteInstanceProfile
              - iam:RemoveRoleFromInstanceProfile
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/${ClusterName}_*
              - Fn::Sub: arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*/${ClusterName}_*
            Condition:
              StringLike:
                aws:ResourceTag/topology.kubernetes.io/region:
                  Ref: AWS::Region
          - Effect: Deny
            Action:
              - ec2:DeleteSecurityGroup
              - elasticloadbalancing:DeleteLoadBalancer
              - elasticloadbalancing:DeleteTargetGroup
              - ec2:DeleteLaunchTemplate
              - ec2:TerminateInstances
            Resource: '*'
            Condition:
              'Null':
                aws:ResourceTag/aws:cloudformation:stack-id: 'false'
          - Effect: Deny
            Action:
              - ec2:ModifyInstanceAttribute
              - ec2:TerminateInstances
            Resource: '*'
            Condition:
              'Null':
                aws:ResourceTag/aws:autoscaling:groupName: 'false'
  DrainPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles:
        - Ref: DrainRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action:
              - lambda:GetFunctionRecursionConfig
              - lambda:InvokeFunction
            Resource:
              Fn::Sub: ${DrainFunction.Arn}
  SharedNamedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Named
    Properties:
      Roles:
        - Ref: DrainRole
        - Ref: SweepRole
      PolicyDocument:
        Fn::Sub: |-
          {
           "Version": "2012-10-17",
           "Statement": [
            {
             "Effect": "Allow",
             "Action": [
              "elasticloadbalancing:DeleteLoadBalancer",
              "elasticloadbalancing:DeleteTargetGroup"
             ],
             "Resource": [
              "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*",
              "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*"
             ],
             "Condition": {
              "StringLike": {
               "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": [
                "owned",
                "1"
               ]
              }
             }
            },
            {
             "Effect": "Allow",
             "Action": [
              "ec2:DeleteLaunchTemplate",
              "ec2:TerminateInstances"
             ],
             "Resource": [
              "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*",
              "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*"
             ],
             "Condition": {
              "StringLike": {
               "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": [
                "owned",
                "1"
               ]
              }
             }
            }
           ]
          }
  SharedUnnamedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Unnamed
    Properties:
      Roles:
        - Ref: DrainRole
        - Ref: SweepRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action:
              - elasticloadbalancing:DeleteLoadBalancer
              - elasticloadbalancing:DeleteTargetGroup
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/kubernetes.io/service-name: '*'
          - Effect: Allow
            Action:
              - ec2:DeleteLaunchTemplate
              - ec2:TerminateInstances
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/aws:eks:cluster-name:
                  Ref: ClusterName
  SharedOverridePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Override
    Properties:
      Roles:
        - Ref: DrainRole
        - Ref: SweepRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: elasticloadbalancing:ModifyLoadBalancerAttributes
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/elbv2.k8s.aws/cluster:
                  Ref: ClusterName
          - Effect: Allow
            Action: elasticloadbalancing:ModifyLoadBalancerAttributes
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/ingress.k8s.aws/cluster:
                  Ref: ClusterName
          - Effect: Allow
            Action: elasticloadbalancing:ModifyLoadBalancerAttributes
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/eks:eks-cluster-name:
                  Ref: ClusterName
          - Effect: Allow
            Action: elasticloadbalancing:ModifyLoadBalancerAttributes
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/KubernetesCluster:
                  Ref: ClusterName
          - Effect: Allow
            Action: ec2:ModifyInstanceAttribute
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/eks:eks-cluster-name:
                  Ref: ClusterName
          - Effect: Allow
            Action: ec2:ModifyInstanceAttribute
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/karpenter.sh/managed-by:
                  Ref: ClusterName
          - Effect: Allow
            Action: ec2:ModifyInstanceAttribute
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/karpenter.k8s.aws/cluster:
                  Ref: ClusterName
          - Effect: Allow
            Action: ec2:ModifyInstanceAttribute
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/KubernetesCluster:
                  Ref: ClusterName
  SharedOverrideNamedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OverrideNamed
    Properties:
      Roles:
        - Ref: DrainRole
        - Ref: SweepRole
      PolicyDocument:
        Fn::Sub: |-
          {
           "Version": "2012-10-17",
           "Statement": [
            {
             "Effect": "Allow",
             "Action": [
              "elasticloadbalancing:ModifyLoadBalancerAttributes"
             ],
             "Resource": [
              "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*",
              "arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*"
             ],
             "Condition": {
              "StringLike": {
               "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": [
                "owned",
                "1"
               ]
              }
             }
            },
            {
             "Effect": "Allow",
             "Action": [
              "ec2:ModifyInstanceAttribute"
             ],
             "Resource": [
              "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*",
              "arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*"
             ],
             "Condition": {
              "StringLike": {
               "aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": [
                "owned",
                "1"
               ]
              }
             }
            }
           ]
          }
  SharedOverrideUnnamedPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OverrideUnnamed
    Properties:
      Roles:
        - Ref: DrainRole
        - Ref: SweepRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: elasticloadbalancing:ModifyLoadBalancerAttributes
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:loadbalancer/*
              - Fn::Sub: arn:${AWS::Partition}:elasticloadbalancing:${AWS::Region}:${AWS::AccountId}:targetgroup/*
            Condition:
              StringLike:
                aws:ResourceTag/kubernetes.io/service-name: '*'
          - Effect: Allow
            Action: ec2:ModifyInstanceAttribute
            Resource:
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*
              - Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:launch-template/*
            Condition:
              StringLike:
                aws:ResourceTag/aws:eks:cluster-name:
                  Ref: ClusterName
  SharedZonesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Zones
    Properties:
      Roles:
        - Ref: DrainRole
        - Ref: SweepRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: route53:ListResourceRecordSets
            Resource:
              Fn::Split:
                - ','
                - Fn::Sub:
                    - arn:*:route53:::hostedzone/${List0}
                    - List0:
                        Fn::Join:
                          - ',arn:*:route53:::hostedzone/'
                          - Ref: HostedZoneIds
          - Effect: Allow
            Action: route53:ChangeResourceRecordSets
            Resource:
              Fn::Split:
                - ','
                - Fn::Sub:
                    - arn:*:route53:::hostedzone/${List0}
                    - List0:
                        Fn::Join:
                          - ',arn:*:route53:::hostedzone/'
                          - Ref: HostedZoneIds
            Condition:
              ForAllValues:StringEquals:
                route53:ChangeResourceRecordSetsActions: DELETE
  DrainAssumeRolePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: AssumeRole
    Properties:
      Roles:
        - Ref: DrainRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Resource:
              Ref: KubernetesRoleArns
  DrainVolumesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Volumes
    Properties:
      Roles:
        - Ref: DrainRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: ec2:DeleteVolume
            Resource:
              Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
            Condition:
              StringLike:
                aws:ResourceTag/ebs.csi.aws.com/cluster: 'true'
          - Effect: Allow
            Action: ec2:DeleteVolume
            Resource:
              Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:volume/*
            Condition:
              StringLike:
                aws:ResourceTag/kubernetes.io/created-for/pv/name: '*'
  SweepPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Roles:
        - Ref: SweepRole
      PolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action:
              - lambda:GetFunctionRecursionConfig
              - lambda:InvokeFunction
            Resource:
              Fn::Sub: ${SweepFunction.Arn}
          - Effect: Allow
            Action: ec2:DescribeVpcEndpoints
            Resource: '*'
          - Effect: Allow
            Action: ec2:DeleteVpcEndpoints
            Resource:
              Fn::Sub: arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:vpc-endpoint/*
            Condition:
              StringLike:
                aws:ResourceTag/GuardDutyManaged: 'true'
  # End of generated resources.

Outputs:
  DrainServiceToken:
    Description: The ServiceToken of a Custom::EksDrain
    Value: !GetAtt DrainFunction.Arn
    Export: { Name: !Sub '${AWS::StackName}-DrainServiceToken' }
  SweepServiceToken:
    Description: The ServiceToken of a Custom::EksSweep
    Value: !GetAtt SweepFunction.Arn
    Export: { Name: !Sub '${AWS::StackName}-SweepServiceToken' }
  DrainRoleArn:
    Description: The role that needs to be an administrator of the cluster
    Value: !GetAtt DrainRole.Arn
    Export: { Name: !Sub '${AWS::StackName}-DrainRoleArn' }
