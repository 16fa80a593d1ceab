import { Duration, RemovalPolicy, ScopedAws, Stack, Token, Validations } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import type { EksTeardownProps } from '../props';
import { packagedFunction } from './code';
import type { Network } from './network';
import { type Feature, grants, logging, type Phase, type Statement, VPC_ATTACHMENT } from './permissions';
import { rootOf } from './stacks';

export interface HandlerProps extends Pick<EksTeardownProps, 'dryRun' | 'overrideDeletionProtection' | 'logRetention'> {
  readonly phase: Phase;
  readonly network?: Network;
  readonly rolePath?: string;
}

export interface Reach {
  readonly clusterName?: string;
  readonly vpcId?: string;
  readonly zoneIds: string[];
  readonly roleArn?: string;
  readonly features: Partial<Record<Feature, boolean>>;
}

/** The function behind one custom resource, with its own role and log. */
export class Handler extends Construct {
  public readonly function: lambda.Function;
  public readonly role: iam.Role;
  public readonly logGroup: logs.LogGroup;
  /** Apart from the role, since it names the function. The custom resource must depend on it. */
  public readonly policy: iam.Policy;
  private readonly rootStackName: string;

  public constructor(
    scope: Construct,
    id: string,
    private readonly props: HandlerProps,
  ) {
    super(scope, id);
    // The name at deployment, which need not be the one at synthesis.
    this.rootStackName = new ScopedAws(rootOf(Stack.of(this))).stackName;

    this.logGroup = new logs.LogGroup(this, 'Logs', {
      retention: props.logRetention ?? logs.RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.RETAIN,
    });
    // Inline, because Lambda still needs these to release its network interfaces once the function is gone.
    const runtime = [logging(this.logGroup.logGroupArn), ...(props.network ? [VPC_ATTACHMENT] : [])];
    this.role = new iam.Role(this, 'Role', {
      assumedBy: new iam.ServicePrincipal('lambda.amazonaws.com'),
      path: props.rolePath,
      inlinePolicies: { Runtime: new iam.PolicyDocument({ statements: runtime.map(toStatement) }) },
    });
    this.function = new lambda.Function(this, 'Function', {
      ...packagedFunction(this),
      description: `eks-teardown: ${props.phase}`,
      runtime: lambda.Runtime.PROVIDED_AL2023,
      handler: 'bootstrap',
      role: this.role,
      logGroup: this.logGroup,
      memorySize: 512,
      timeout: Duration.minutes(15),
      recursiveLoop: lambda.RecursiveLoop.ALLOW,
      environment: { ALLOWED_STACKS: this.rootStackName },
    });
    // By id, since an imported cluster has kubectl subnets but often no VPC to select them from.
    (this.function.node.defaultChild as lambda.CfnFunction).vpcConfig = props.network;
    this.policy = new iam.Policy(this, 'Policy', {
      roles: [this.role],
      document: new iam.PolicyDocument({ minimize: true }),
    });

    Validations.of(this.policy).acknowledge({
      id: 'AwsSolutions-IAM5',
      reason:
        'Listings take no resource in IAM. What is deleted is made by controllers after deployment, so its ids ' +
        'cannot be known: each change is confined by VPC, ownership tag or zone instead. ' +
        'No action has a wildcard.',
    });
    if (props.network) {
      Validations.of(this.role).acknowledge({
        id: 'AwsSolutions-IAM5[Resource::*]',
        reason:
          "Lambda demands * to manage the function's network interfaces. " +
          "A condition withholds it from the function's code.",
      });
    }
  }

  /** Gives the function what the features in use need, and no more. */
  public permit({ clusterName, vpcId, zoneIds, roleArn, features }: Reach): void {
    const named = clusterName !== undefined && !Token.isUnresolved(clusterName);
    const { partition, region, account } = Stack.of(this);
    const on: Partial<Record<Feature, boolean>> = {
      ...features,
      changes: !this.props.dryRun,
      override: this.props.overrideDeletionProtection,
      named,
      unnamed: !named,
      zones: zoneIds.length > 0,
      assume: roleArn !== undefined,
    };
    const all = grants(this.props.phase, {
      partition,
      region,
      account,
      clusterName: clusterName ?? '*',
      vpcId: vpcId ?? '*',
      functionArn: this.function.functionArn,
      // CloudFormation names a nested stack after its parent.
      stackArns: ['', '-*'].map(
        (nested) => `arn:${partition}:cloudformation:${region}:${account}:stack/${this.rootStackName}${nested}/*`,
      ),
      zoneArns: zoneIds.map((id) => `arn:${partition}:route53:::hostedzone/${id}`),
      roleArns: roleArn === undefined ? [] : [roleArn],
    });
    const given = all.filter((grant) => grant.needs.every((feature) => on[feature]));
    this.policy.addStatements(...given.map((grant) => toStatement(grant.statement)));
  }
}

function toStatement(statement: Statement): iam.PolicyStatement {
  return iam.PolicyStatement.fromJson(statement);
}
