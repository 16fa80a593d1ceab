import { Annotations, type CfnResource, Token } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as eks from 'aws-cdk-lib/aws-eks';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { EksTeardownProps } from '../props';
import { ifKnown, refuse } from './input';

export interface Network {
  readonly subnetIds: string[];
  readonly securityGroupIds: string[];
}

/** Where Drain's function must run to reach the endpoint, if not outside the VPC. */
export function networkOf(
  scope: Construct,
  props: EksTeardownProps,
  vpc?: ec2.IVpc,
  resource?: CfnResource,
  endpoint?: eks.CfnCluster.ResourcesVpcConfigProperty,
): Network | undefined {
  const construct: Partial<eks.ICluster> = props.cluster;
  const kubectl = kubectlNetwork(construct);
  if (!props.vpcSubnets && !(endpoint ? isClosed(endpoint) : kubectl)) {
    if (props.securityGroups)
      refuse(scope, '`securityGroups` does nothing, as Drain runs outside the VPC. Set `vpcSubnets` too.');
    return undefined;
  }

  const subnetIds = props.vpcSubnets
    ? (vpc ?? refuse(scope, '`vpcSubnets` needs a VPC to select from. Pass `vpc`.')).selectSubnets(props.vpcSubnets)
        .subnetIds
    : (kubectl?.subnetIds ?? privateSubnets(vpc, endpoint?.subnetIds));
  if (subnetIds.length === 0) {
    // Not thrown: a VPC that is still to be looked up has made-up subnets, and the lookup needs synthesis to finish.
    Annotations.of(scope).addError(
      "Drain must run in the cluster's VPC, but no private subnet was found. Set `vpcSubnets`.",
    );
  }

  const clusterGroup = () =>
    ifKnown(() => construct.clusterSecurityGroupId) ??
    (resource && Token.asString(resource.getAtt('ClusterSecurityGroupId'))) ??
    refuse(
      scope,
      'Drain runs in the VPC, but no security group that reaches the cluster is known. Pass `securityGroups`.',
    );
  const groups = props.securityGroups?.map((group) => group.securityGroupId) ?? kubectl?.securityGroupIds;
  return { subnetIds, securityGroupIds: groups?.length ? groups : [clusterGroup()] };
}

/** Whether the endpoint may turn away a function outside the VPC. A value unknown until deployment may. */
function isClosed({
  endpointPublicAccess = true,
  publicAccessCidrs = [],
}: eks.CfnCluster.ResourcesVpcConfigProperty): boolean {
  return endpointPublicAccess !== true || (publicAccessCidrs.length > 0 && !publicAccessCidrs.includes('0.0.0.0/0'));
}

function kubectlNetwork({
  kubectlPrivateSubnets,
  kubectlSecurityGroup,
  kubectlProvider,
}: Partial<eks.ICluster>): Partial<Network> | undefined {
  if (kubectlPrivateSubnets?.length) {
    return {
      subnetIds: kubectlPrivateSubnets.map((subnet) => subnet.subnetId),
      securityGroupIds: kubectlSecurityGroup && [kubectlSecurityGroup.securityGroupId],
    };
  }
  // In aws-eks-v2 only the handler itself knows.
  const handler = kubectlProvider?.node.tryFindChild('Handler')?.node.defaultChild as lambda.CfnFunction | undefined;
  return handler?.vpcConfig as Partial<Network> | undefined;
}

/** The cluster's subnets that have a NAT route, or failing those its isolated ones. Lambda takes 16 at most. */
function privateSubnets(vpc?: ec2.IVpc, clusterSubnetIds: string[] = []): string[] {
  const [routed = [], isolated = []] = [vpc?.privateSubnets, vpc?.isolatedSubnets].map((subnets = []) =>
    subnets.map((subnet) => subnet.subnetId).filter((id) => clusterSubnetIds.includes(id)),
  );
  return (routed.length > 0 ? routed : isolated).slice(0, 16);
}
