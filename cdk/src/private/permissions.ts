// Every permission of the two functions, for the construct and, through `npm run template`, for template.yaml.

/** Something that must be true of a deployment for a grant to be given. */
export type Feature =
  | 'changes' // It is no dry run.
  | 'nodes' // The whole cluster is going, not only some namespaces.
  | 'ownVpc' // The stack deletes the VPC too.
  | 'named' // The cluster's name is literal text, so it can be part of a condition's key.
  | 'unnamed'
  | 'override'
  | 'volumes'
  | 'zones'
  | 'assume';

export type Phase = 'Drain' | 'Sweep';
export type Condition = Record<string, Record<string, string | string[]>>;

export interface Statement {
  readonly Effect: 'Allow' | 'Deny';
  readonly Action: string[];
  readonly Resource: string[];
  readonly Condition?: Condition;
}

export interface Grant {
  readonly needs: Feature[];
  readonly statement: Statement;
}

/** What the grants are confined to. `clusterName` and `vpcId` are `*` where they cannot be known. */
export interface Bounds {
  readonly partition: string;
  readonly region: string;
  readonly account: string;
  readonly clusterName: string;
  readonly vpcId: string;
  readonly functionArn: string;
  readonly stackArns: string[];
  readonly zoneArns: string[];
  readonly roleArns: string[];
}

/** These actions take no resource and no tag in IAM. */
const LISTINGS = [
  'ec2:DescribeInstances',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSecurityGroupRules',
  'ec2:DescribeSecurityGroups',
  'ec2:DescribeVolumes',
  'ec2:DescribeVpcEndpointServiceConfigurations',
  'elasticloadbalancing:DescribeLoadBalancerAttributes',
  'elasticloadbalancing:DescribeLoadBalancers',
  'elasticloadbalancing:DescribeTags',
  'elasticloadbalancing:DescribeTargetGroups',
  'elasticloadbalancing:DescribeTargetHealth',
];

const DELETE_BALANCING = ['elasticloadbalancing:DeleteLoadBalancer', 'elasticloadbalancing:DeleteTargetGroup'];
const DELETE_COMPUTE = ['ec2:DeleteLaunchTemplate', 'ec2:TerminateInstances'];

/** Tags whose value is the cluster's name. IAM has no "or" between keys, so each takes a statement. */
const BALANCING_TAGS = [
  'elbv2.k8s.aws/cluster',
  'ingress.k8s.aws/cluster',
  'eks:eks-cluster-name',
  'KubernetesCluster',
];
const COMPUTE_TAGS = [
  'eks:eks-cluster-name',
  'karpenter.sh/managed-by',
  'karpenter.k8s.aws/cluster',
  'KubernetesCluster',
];

/** What the function's code calls. */
export function grants(phase: Phase, bounds: Bounds): Grant[] {
  const { partition, region, account, clusterName } = bounds;
  const arn = (service: string, resource: string) => `arn:${partition}:${service}:${region}:${account}:${resource}`;
  const balancing = [arn('elasticloadbalancing', 'loadbalancer/*'), arn('elasticloadbalancing', 'targetgroup/*')];
  const compute = [arn('ec2', 'instance/*'), arn('ec2', 'launch-template/*')];
  const profiles = ['', '*/'].map(
    (path) => `arn:${partition}:iam::${account}:instance-profile/${path}${clusterName}_*`,
  );
  // A shared VPC's ARN bears its owner's account.
  const inVpc = { ArnLike: { 'ec2:Vpc': `arn:${partition}:ec2:${region}:*:vpc/${bounds.vpcId}` } };

  // Where `kubernetes.io/cluster/<name>` cannot be spelt, a tag that its writers put beside it stands in.
  const claimed =
    (keys: string[], standIn: Condition) => (needs: Feature[], actions: string[], resources: string[]) => [
      ...keys.map((key) => allow(needs, actions, resources, tagged(key, clusterName))),
      allow([...needs, 'named'], actions, resources, tagged(`kubernetes.io/cluster/${clusterName}`, ['owned', '1'])),
      allow([...needs, 'unnamed'], actions, resources, standIn),
    ];
  const onBalancing = claimed(BALANCING_TAGS, tagged('kubernetes.io/service-name', '*'));
  const onCompute = claimed(COMPUTE_TAGS, tagged('aws:eks:cluster-name', clusterName));

  const common = [
    allow([], LISTINGS, ['*']),
    allow(
      [],
      ['cloudformation:DescribeStacks', 'cloudformation:GetTemplate', 'cloudformation:ListStackResources'],
      bounds.stackArns,
    ),
    allow([], ['eks:DescribeCluster'], [arn('eks', `cluster/${clusterName}`)]),
    allow([], ['acm:DescribeCertificate'], [arn('acm', 'certificate/*')]),
    allow([], ['lambda:GetFunctionRecursionConfig', 'lambda:InvokeFunction'], [bounds.functionArn]),
    allow(['nodes'], ['ec2:DescribeLaunchTemplates', 'iam:ListInstanceProfiles'], ['*']),
    allow(['nodes'], ['ec2:DescribeInstanceAttribute'], [arn('ec2', 'instance/*')]),
    allow(['nodes'], ['iam:ListInstanceProfileTags'], profiles),

    allow(
      ['changes'],
      [
        'ec2:DeleteNetworkInterface',
        'ec2:DeleteSecurityGroup',
        'ec2:RevokeSecurityGroupEgress',
        'ec2:RevokeSecurityGroupIngress',
      ],
      [arn('ec2', 'network-interface/*'), arn('ec2', 'security-group/*')],
      inVpc,
    ),
    ...onBalancing(['changes'], DELETE_BALANCING, balancing),
    ...onCompute(['changes', 'nodes'], DELETE_COMPUTE, compute),
    allow(
      ['changes', 'nodes'],
      ['iam:DeleteInstanceProfile', 'iam:RemoveRoleFromInstanceProfile'],
      profiles,
      tagged('topology.kubernetes.io/region', region),
    ),
    ...onBalancing(['changes', 'override'], ['elasticloadbalancing:ModifyLoadBalancerAttributes'], balancing),
    ...onCompute(['changes', 'nodes', 'override'], ['ec2:ModifyInstanceAttribute'], compute),

    // Two of the function's own vetoes, held a second time by IAM.
    deny(
      ['changes'],
      ['ec2:DeleteSecurityGroup', ...DELETE_BALANCING, ...DELETE_COMPUTE],
      'aws:cloudformation:stack-id',
    ),
    deny(['changes', 'nodes'], ['ec2:ModifyInstanceAttribute', 'ec2:TerminateInstances'], 'aws:autoscaling:groupName'),

    allow(['zones'], ['route53:ListResourceRecordSets'], bounds.zoneArns),
    allow(['zones', 'changes'], ['route53:ChangeResourceRecordSets'], bounds.zoneArns, {
      'ForAllValues:StringEquals': { 'route53:ChangeResourceRecordSetsActions': ['DELETE'] },
    }),
  ];

  if (phase === 'Sweep') {
    return [
      ...common,
      allow([], ['ec2:DescribeVpcEndpoints'], ['*']),
      allow(
        ['changes', 'ownVpc'],
        ['ec2:DeleteVpcEndpoints'],
        [arn('ec2', 'vpc-endpoint/*')],
        tagged('GuardDutyManaged', 'true'),
      ),
    ];
  }
  return [
    ...common,
    allow(['assume'], ['sts:AssumeRole'], bounds.roleArns),
    // The CSI driver names no cluster on a volume unless told to.
    allow(
      ['changes', 'volumes'],
      ['ec2:DeleteVolume'],
      [arn('ec2', 'volume/*')],
      tagged('ebs.csi.aws.com/cluster', 'true'),
    ),
    allow(
      ['changes', 'volumes'],
      ['ec2:DeleteVolume'],
      [arn('ec2', 'volume/*')],
      tagged('kubernetes.io/created-for/pv/name', '*'),
    ),
  ];
}

/** What Lambda needs to keep the function's log. */
export function logging(logGroupArn: string): Statement {
  return { Effect: 'Allow', Action: ['logs:CreateLogStream', 'logs:PutLogEvents'], Resource: [logGroupArn] };
}

/** What Lambda needs to put a function in a VPC. It demands `*`; the condition withholds it from our code. */
export const VPC_ATTACHMENT: Statement = {
  Effect: 'Allow',
  Action: [
    'ec2:AssignPrivateIpAddresses',
    'ec2:CreateNetworkInterface',
    'ec2:DeleteNetworkInterface',
    'ec2:DescribeNetworkInterfaces',
    'ec2:DescribeSubnets',
    'ec2:UnassignPrivateIpAddresses',
  ],
  Resource: ['*'],
  Condition: { Null: { 'lambda:SourceFunctionArn': 'true' } },
};

function allow(needs: Feature[], Action: string[], Resource: string[], Condition?: Condition): Grant {
  return { needs, statement: { Effect: 'Allow', Action, Resource, Condition } };
}

function deny(needs: Feature[], Action: string[], tag: string): Grant {
  return {
    needs,
    statement: {
      Effect: 'Deny',
      Action,
      Resource: ['*'],
      Condition: { Null: { [`aws:ResourceTag/${tag}`]: 'false' } },
    },
  };
}

function tagged(key: string, value: string | string[]): Condition {
  return { StringLike: { [`aws:ResourceTag/${key}`]: value } };
}
