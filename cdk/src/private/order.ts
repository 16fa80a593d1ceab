// The order of deletion: Drain, then charts, nodes and cluster, then Sweep, then what leftovers can pin.
// CloudFormation deletes a resource before those that it depends on.
import { Annotations, type CfnResource, Fn, type Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { CLUSTER_TYPES } from './cluster';
import { Graph } from './graph';
import { resourcesUnder, standIn } from './stacks';

export const DRAIN_TYPE = 'Custom::EksDrain';

const NODE_TYPES = [
  'AWS::EKS::Nodegroup',
  'AWS::EKS::FargateProfile',
  'Custom::AWSCDK-EKS-FargateProfile',
  'AWS::AutoScaling::AutoScalingGroup',
];

/** What a leftover can pin, or still write to. */
const PINNED_TYPES = [
  'AWS::CertificateManager::Certificate',
  'AWS::EC2::EIP',
  'AWS::EC2::EgressOnlyInternetGateway',
  'AWS::EC2::InternetGateway',
  'AWS::EC2::NatGateway',
  'AWS::EC2::Route',
  'AWS::EC2::RouteTable',
  'AWS::EC2::SecurityGroup',
  'AWS::EC2::Subnet',
  'AWS::EC2::SubnetRouteTableAssociation',
  'AWS::EC2::VPC',
  'AWS::EC2::VPCCidrBlock',
  'AWS::EC2::VPCEndpoint',
  'AWS::EC2::VPCGatewayAttachment',
  'AWS::IAM::Role',
  'AWS::Route53::HostedZone',
  'AWS::S3::Bucket',
  'AWS::S3::BucketPolicy',
  'AWS::WAFv2::WebACL',
  'Custom::S3AutoDeleteObjects',
];

/** Makes Drain depend on every other resource of its stack. */
export function orderDrain(drain: CfnResource): void {
  const wired = new Set(drain.obtainDependencies());
  for (const node of new Graph(drain.stack).nodes) {
    if (!wired.has(node) && ![DRAIN_TYPE, 'AWS::CDK::Metadata'].includes(node.cfnResourceType)) dependOn(drain, node);
  }
}

/** Leaves nothing depending on a Drain. It has no attributes, so only `DependsOn` can. */
export function detachDrains(graph: Graph): void {
  for (const node of graph.nodes) graph.detach(node, (target) => target.cfnResourceType === DRAIN_TYPE);
}

/** Drops each `DependsOn` by which these parts of ours would wait for the cluster. */
export function release(graph: Graph, parts: IConstruct[], cluster: CfnResource): void {
  const own = parts.flatMap(resourcesUnder);
  const leadsToCluster = graph.leadsTo([standIn(cluster, graph.stack) ?? cluster]);
  for (const resource of own) graph.detach(resource, (target) => !own.includes(target) && leadsToCluster(target));
}

/** Whether a resource is deleted before Sweep, so that Sweep cannot refer to it. */
type IsLate = (resource: CfnResource) => boolean;

/** Puts Sweep between the cluster and the network, in its stack and each parent. Returns nothing if it cannot. */
export function orderSweep(home: Graph, sweep: CfnResource, cluster: CfnResource): IsLate | undefined {
  const levels: { stack: Stack; isLate: IsLate }[] = [];
  for (let anchor: CfnResource | undefined = sweep; anchor; anchor = anchor.stack.nestedStackResource) {
    const graph: Graph = anchor === sweep ? home : new Graph(anchor.stack);
    const needed = graph.closure(anchor);
    if (needed.has(cluster)) return undefined;
    levels.push({ stack: graph.stack, isLate: orderAround(anchor, graph, needed) });
  }
  dependOn(cluster, sweep);

  return (resource) => {
    for (const { stack, isLate } of levels) {
      const node = standIn(resource, stack);
      if (node) return isLate(node);
    }
    return false;
  };
}

/** Orders one template around `anchor`: Sweep, or the nested stack that holds it. */
function orderAround(anchor: CfnResource, graph: Graph, needed: Set<CfnResource>): IsLate {
  const holding = (types: string[]) =>
    graph.nodes.filter((node) => node !== anchor && graph.held(node, types).length > 0);
  const clusters = holding(CLUSTER_TYPES);
  const nodeGroups = holding(NODE_TYPES);
  // Another cluster counts too: if each Sweep waited for what follows the other's cluster, the two would form a cycle.
  const isLate = graph.leadsTo([anchor, ...[...clusters, ...nodeGroups].filter((node) => !needed.has(node))]);
  const hasCluster = graph.leadsTo([anchor, ...clusters]);

  for (const node of holding(PINNED_TYPES)) {
    if (!isLate(node)) {
      dependOn(anchor, node);
      continue;
    }
    for (const group of graph.held(node, ['AWS::EC2::SecurityGroup'])) {
      // One in a nested stack with a cluster is ordered by that cluster's own Sweep.
      if (clusters.includes(node)) continue;
      Annotations.of(group).addWarningV2(
        'cdk-eks-teardown:securityGroupFollowsCluster',
        'This security group, or the nested stack around it, depends on a cluster or its nodes, ' +
          'so it is deleted before Sweep runs, and a leftover network interface can block it. ' +
          'Move what mentions the cluster (a rule, a tag, a dependency) out of the group.',
      );
    }
  }
  for (const node of nodeGroups.filter((it) => !hasCluster(it))) {
    if (!needed.has(node)) {
      dependOn(node, anchor);
      continue;
    }
    Annotations.of(node).addWarningV2(
      'cdk-eks-teardown:nodesOutliveSweep',
      'Sweep depends on this, so its instances still run when Sweep does. ' +
        "If they are the cluster's nodes, move them away from the VPC's resources.",
    );
  }
  return isLate;
}

/** `DependsOn` cannot be conditional, so a resource that may not exist is referred to from metadata instead. */
export function dependOn(source: CfnResource, target: CfnResource): void {
  const { condition } = target.cfnOptions;
  if (condition === undefined || condition === source.cfnOptions.condition) source.addResourceDependency(target);
  else source.addMetadata(`DependsOn${target.logicalId}`, Fn.conditionIf(condition.logicalId, target.ref, ''));
}
