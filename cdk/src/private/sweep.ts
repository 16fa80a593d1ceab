import { Annotations, type CfnResource, CustomResource } from 'aws-cdk-lib';
import { CfnPolicy } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import type { EksTeardownProps } from '../props';
import type { Cluster } from './cluster';
import type { Drain } from './drain';
import { Graph } from './graph';
import { Handler } from './handler';
import { zoneIds } from './input';
import { LastStep } from './last-step';
import { dependOn, orderSweep, release } from './order';
import { definitionOf, referencesIn } from './references';
import { rootOf } from './stacks';

export interface SweepProps extends Omit<EksTeardownProps, 'cluster'> {
  readonly cluster: Cluster;
  /** The cluster's resource, in the same stack as Sweep. */
  readonly resource: CfnResource;
  readonly vpcId: string;
  readonly drain: Drain;
}

const SWEEPS = new WeakMap<CfnResource, Sweep>();

/** `Custom::EksSweep`, deleted after the cluster and before the network. Nothing here may refer to the cluster. */
export class Sweep extends Construct {
  public static of(cluster: CfnResource): Sweep | undefined {
    return SWEEPS.get(cluster);
  }

  public readonly handler: Handler;
  private readonly resource: CfnResource;

  public constructor(
    scope: Construct,
    id: string,
    private readonly props: SweepProps,
  ) {
    super(scope, id);
    SWEEPS.set(props.resource, this);
    // The first child, so that CDK goes on to find the references which this step adds to the others.
    new LastStep(this, 'Order', () => this.wire());

    const { literalName } = props.cluster;
    this.handler = new Handler(this, 'Handler', { ...props, phase: 'Sweep' });
    this.resource = new CustomResource(this, 'Resource', {
      resourceType: 'Custom::EksSweep',
      serviceToken: this.handler.function.functionArn,
      serviceTimeout: props.timeout,
      properties: {
        ...(literalName ? { ClusterName: literalName } : { ClusterLogicalId: props.resource.logicalId }),
        VpcId: props.vpcId,
        DryRun: props.dryRun,
        OverrideDeletionProtection: props.overrideDeletionProtection,
      },
    }).node.defaultChild as CfnResource;
  }

  private wire(): string[] {
    const { cluster, resource, vpcId, drain } = this.props;
    drain.untangle();
    // One graph for all three uses, since reading its edges is most of what the construct adds to synthesis.
    const graph = new Graph(resource.stack);
    release(graph, [this], resource);
    const followsCluster = orderSweep(graph, this.resource, resource);
    if (!followsCluster) {
      return [
        'Sweep must be deleted after the cluster, but refers to it. Look for a tag, an Aspect or a `vpc` ' +
          "that gives this construct's resources an attribute of the cluster, and use a literal there.",
      ];
    }

    const usable = (value: string) => !referencesIn(this, value).some(followsCluster);
    const zones = this.passDns(usable);
    const ownVpc = referencesIn(this, vpcId).some((target) => rootOf(target.stack) === rootOf(resource.stack));
    this.handler.permit({ clusterName: cluster.givenName, vpcId, zoneIds: zones, features: { nodes: true, ownVpc } });
    // After `permit`: CDK drops a dependency on a policy that is still empty.
    for (const policy of this.policies(graph).filter((it) => !followsCluster(it))) dependOn(this.resource, policy);
    return this.checkName();
  }

  /** Ours, and any that the app attached to the role. */
  private policies(graph: Graph): CfnResource[] {
    const role = this.handler.role.node.defaultChild as CfnResource;
    return graph.nodes.filter((it) => CfnPolicy.isCfnPolicy(it) && referencesIn(it, it.roles).includes(role));
  }

  /** Gives Sweep the zones and owner id that it can have without depending on the cluster. Returns those zones. */
  private passDns(usable: (value: string) => boolean): string[] {
    const { cluster, externalDnsOwnerId } = this.props;
    const listed = zoneIds(this, this.props);
    const zones = listed.filter(usable);
    const owner = externalDnsOwnerId === cluster.name ? (cluster.givenName ?? cluster.name) : externalDnsOwnerId;
    if (zones.length < listed.length) {
      Annotations.of(this).addWarningV2(
        'cdk-eks-teardown:zoneFollowsCluster',
        'A listed hosted zone depends on the cluster, ' +
          'so it is deleted before Sweep runs and only Drain clears its records.',
      );
    }
    if (zones.length === 0) return zones;

    this.resource.addPropertyOverride('HostedZoneIds', zones);
    if (owner !== undefined && usable(owner)) {
      this.resource.addPropertyOverride('ExternalDnsOwnerId', owner);
    } else if (owner !== undefined) {
      Annotations.of(this).addWarningV2(
        'cdk-eks-teardown:ownerIdFollowsCluster',
        '`externalDnsOwnerId` depends on the cluster, so only Drain gets it. ' +
          'Use a literal id, or give the cluster a `clusterName`.',
      );
    }
    return zones;
  }

  /** A name changed through an escape hatch would leave Sweep looking for, and permitted on, another cluster. */
  private checkName(): string[] {
    const { cluster, resource } = this.props;
    if (cluster.literalName === undefined) return [];
    const { Name, Config } = definitionOf(resource).Properties as { Name?: unknown; Config?: { name?: unknown } };
    if ((Name ?? Config?.name) === cluster.literalName) return [];
    return [
      `The cluster's name was changed from '${cluster.literalName}' by an override. ` +
        `Set it with the cluster's \`clusterName\` instead.`,
    ];
  }
}
