import { type CfnResource, Stack, Token } from 'aws-cdk-lib';
import type * as eks from 'aws-cdk-lib/aws-eks';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import type { EksTeardownProps } from '../props';
import { checkClusterName, ifKnown, refuse } from './input';
import { type Network, networkOf } from './network';
import { resourcesUnder, rootOf } from './stacks';

export const CLUSTER_TYPES = ['AWS::EKS::Cluster', 'Custom::AWSCDK-EKS-Cluster'];

/** What the two EKS modules and `CfnCluster` each keep in a different place. */
export interface Cluster {
  /** The cluster's resource, if it is in the same family of stacks as the construct. */
  readonly owned?: CfnResource;
  /** May refer to the cluster's resource. */
  readonly name: string;
  /** The name that the cluster is asked to take, unless it is generated. Never refers to the cluster's resource. */
  readonly givenName?: string;
  /** `givenName`, if it is known at synthesis. */
  readonly literalName?: string;
  readonly vpcId?: string;
  /** Set if Drain's function must run in the VPC. */
  readonly network?: Network;
  /** Set if Drain assumes a role instead of having an access entry. */
  readonly kubectlRole?: Pick<iam.IRole, 'roleArn'> & Partial<Pick<iam.Role, 'assumeRolePolicy' | 'stack'>>;
}

type Config = Partial<Pick<eks.CfnClusterProps, 'name'>> & {
  readonly accessConfig?: eks.CfnCluster.AccessConfigProperty;
  readonly resourcesVpcConfig?: eks.CfnCluster.ResourcesVpcConfigProperty;
};

export function describeCluster(scope: Construct, props: EksTeardownProps): Cluster {
  const construct: Partial<eks.ICluster> = props.cluster;
  const resource = resourcesUnder(props.cluster).find((child) => CLUSTER_TYPES.includes(child.cfnResourceType));
  const config = resource && configOf(resource);
  const name = props.cluster.clusterRef.clusterName;
  const generated = resource !== undefined && resource.stack.resolve(config?.name) === undefined;
  const givenName = generated ? undefined : (config?.name ?? name);
  if (givenName !== undefined) checkClusterName(scope, givenName);
  const vpc = props.vpc ?? ifKnown(() => construct.vpc);

  return {
    owned: resource && rootOf(resource.stack) === rootOf(Stack.of(scope)) ? resource : undefined,
    name,
    givenName,
    literalName: Token.isUnresolved(givenName) ? undefined : givenName,
    vpcId: vpc?.vpcId,
    network: networkOf(scope, props, vpc, resource, config?.resourcesVpcConfig),
    kubectlRole: kubectlRoleOf(scope, props, config),
  };
}

/** Read unresolved, since resolving this early would freeze lazy values. Neither module's `Cluster` exposes them. */
function configOf(resource: CfnResource): Config {
  const { cfnProperties } = resource as unknown as { cfnProperties: Config & { Config?: Config } };
  return cfnProperties.Config ?? cfnProperties;
}

function kubectlRoleOf(scope: Construct, props: EksTeardownProps, config?: Config): Cluster['kubectlRole'] {
  if (props.accessEntry && props.kubectlRole)
    refuse(scope, '`accessEntry` and `kubectlRole` are two ways in. Set one.');
  if (props.kubectlRole) return props.kubectlRole;

  const { kubectlRole, kubectlProvider }: Partial<eks.ICluster> = props.cluster;
  const role = kubectlRole ?? (kubectlProvider?.roleArn ? { roleArn: kubectlProvider.roleArn } : undefined);
  const configMapOnly =
    config !== undefined && (config.accessConfig?.authenticationMode ?? 'CONFIG_MAP') === 'CONFIG_MAP';
  if (props.accessEntry && configMapOnly) {
    refuse(
      scope,
      "the cluster's mode, CONFIG_MAP, has no access entries. " +
        'Set its authenticationMode to API_AND_CONFIG_MAP, or leave `accessEntry` out.',
    );
  }
  if (props.accessEntry ?? (config ? !configMapOnly : role === undefined)) return undefined;
  return (
    role ??
    refuse(
      scope,
      'Drain has no way into the cluster. ' +
        'Pass `kubectlRole`, or use an access entry (authenticationMode API or API_AND_CONFIG_MAP).',
    )
  );
}
