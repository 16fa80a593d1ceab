import { Annotations, type CfnResource, CustomResource, Duration, Stack, Token } from 'aws-cdk-lib';
import { CfnAccessEntry } from 'aws-cdk-lib/aws-eks';
import * as events from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import type { EksTeardownProps } from '../props';
import type { Cluster } from './cluster';
import { Graph } from './graph';
import { Handler } from './handler';
import { zoneIds } from './input';
import { LastStep } from './last-step';
import { detachDrains, DRAIN_TYPE, orderDrain, release } from './order';
import { rootOf } from './stacks';

export interface DrainProps extends Omit<EksTeardownProps, 'cluster'> {
  readonly cluster: Cluster;
}

/** `Custom::EksDrain`, the first resource of its root stack to be deleted. */
export class Drain extends Construct {
  public readonly handler: Handler;
  private readonly cluster: Cluster;

  public constructor(scope: Construct, id: string, props: DrainProps) {
    super(scope, id);
    const { name, literalName, vpcId, network, kubectlRole } = (this.cluster = props.cluster);
    const zones = zoneIds(this, props);
    const rolePath = this.trustedPath();

    this.handler = new Handler(this, 'Handler', { ...props, phase: 'Drain', network, rolePath });
    this.handler.permit({
      clusterName: literalName ?? name,
      vpcId,
      zoneIds: zones,
      roleArn: kubectlRole?.roleArn,
      features: { nodes: props.namespaces === undefined, volumes: props.deleteVolumes },
    });
    if (kubectlRole) this.trust(kubectlRole, rolePath);
    else this.addAccessEntry();
    if (network) this.keepWarm();

    const resource = new CustomResource(this, 'Resource', {
      resourceType: DRAIN_TYPE,
      serviceToken: this.handler.function.functionArn,
      serviceTimeout: props.timeout,
      properties: {
        ClusterName: name,
        RoleArn: kubectlRole?.roleArn,
        Namespaces: props.namespaces,
        ExternalCluster: props.cluster.owned ? undefined : props.wholeCluster,
        DryRun: props.dryRun,
        DeleteVolumes: props.deleteVolumes,
        OverrideDeletionProtection: props.overrideDeletionProtection,
        HostedZoneIds: zones.length > 0 ? zones : undefined,
        ExternalDnsOwnerId: props.externalDnsOwnerId,
        AlsoDelete: props.alsoDelete?.length
          ? props.alsoDelete.map((it) => ({
              ApiVersion: it.apiVersion,
              Kind: it.kind,
              Namespace: it.namespace,
              LabelSelector: it.labelSelector,
            }))
          : undefined,
      },
    }).node.defaultChild as CfnResource;

    new LastStep(this, 'Order', () => {
      this.untangle();
      orderDrain(resource);
      return [];
    });
    // CDK adds resources for references between Regions later still. A root stack's template can still take them in.
    this.node.addValidation({
      validate: () => {
        orderDrain(resource);
        return [];
      },
    });
  }

  /** Drops the edges that a dependency between whole constructs put on Drain, where they would close a cycle. */
  public untangle(): void {
    const graph = new Graph(Stack.of(this));
    detachDrains(graph);
    // The cluster may depend on this role, through its kubectl role's trust policy.
    if (this.cluster.owned) release(graph, [this.handler.role, this.handler.logGroup], this.cluster.owned);
  }

  /** A role outside this family cannot name Drain's role without a cycle between stacks, so it trusts a path. */
  private trustedPath(): string | undefined {
    const role = this.cluster.kubectlRole;
    const stack = Stack.of(this);
    if (!role || (role.assumeRolePolicy && role.stack && rootOf(role.stack) === stack)) return undefined;
    return `/eks-teardown/${Token.isUnresolved(stack.stackName) ? stack.node.addr : stack.stackName}/`;
  }

  private trust(
    { assumeRolePolicy, stack = Stack.of(this) }: NonNullable<Cluster['kubectlRole']>,
    path?: string,
  ): void {
    const principal =
      path === undefined
        ? this.handler.role
        : new iam.AccountRootPrincipal().withConditions({
            ArnLike: { 'aws:PrincipalArn': `arn:${stack.partition}:iam::${stack.account}:role${path}*` },
          });
    if (assumeRolePolicy) {
      assumeRolePolicy.addStatements(new iam.PolicyStatement({ actions: ['sts:AssumeRole'], principals: [principal] }));
    } else {
      Annotations.of(this).addInfoV2(
        'cdk-eks-teardown:importedKubectlRole',
        `The kubectl role is imported, so its trust policy is yours to keep. ` +
          `It must trust the account's roles under the path ${path ?? '/'}. ` +
          'If the cluster takes access entries, `accessEntry: true` needs no trust.',
      );
    }
  }

  private addAccessEntry(): void {
    new CfnAccessEntry(this, 'Access', {
      clusterName: this.cluster.name,
      principalArn: this.handler.role.roleArn,
      accessPolicies: [
        {
          policyArn: `arn:${Stack.of(this).partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy`,
          accessScope: { type: 'cluster' },
        },
      ],
    });
  }

  /** Lambda reclaims an idle function's network interfaces after 14 days, and then fails its next invocation. */
  private keepWarm(): void {
    new events.Rule(this, 'KeepWarm', {
      description: "Keeps eks-teardown's Drain function from going Inactive",
      schedule: events.Schedule.rate(Duration.days(7)),
      targets: [
        new LambdaFunction(this.handler.function, { event: events.RuleTargetInput.fromObject({ KeepWarm: true }) }),
      ],
    });
  }
}
