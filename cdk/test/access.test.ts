import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Annotations, Match } from 'aws-cdk-lib/assertions';
import type { Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as eksV2 from 'aws-cdk-lib/aws-eks-v2';
import { EksTeardown, type EksTeardownProps } from '../src';
import { newApp, newStack, v1Cluster, v2Cluster } from './fixtures';
import { DRAIN, Synthesized, warnings } from './synthesized';

const KUBECTL_ROLE = 'arn:aws:iam::111122223333:role/kubectl';

function deploy(stack: Stack, props: EksTeardownProps) {
  const teardown = new EksTeardown(stack, 'Teardown', props);
  const template = new Synthesized(stack).assertOrdered({ drains: 1, sweeps: teardown.sweepFunction ? 1 : 0 });
  const roleArn: unknown = stack.resolve(teardown.drainFunction.role?.roleArn);
  const entries = template.ids('AWS::EKS::AccessEntry').map((id) => template.get(id).Properties);
  return {
    template,
    teardown,
    roleArn,
    assumed: template.properties(DRAIN).RoleArn,
    entry: entries.find((entry) => JSON.stringify(entry.PrincipalArn) === JSON.stringify(roleArn)),
    network: template.get(template.idOf(teardown.drainFunction)).Properties.VpcConfig,
  };
}

function trustOf(cluster: eks.Cluster): { Principal: unknown; Condition?: unknown }[] {
  const template = new Synthesized(cluster.stack);
  const { AssumeRolePolicyDocument } = template.get(template.idOf(cluster.adminRole)).Properties;
  return (AssumeRolePolicyDocument as { Statement: { Principal: unknown }[] }).Statement;
}

const WITH_ENTRIES: Record<string, (stack: Stack) => EksTeardownProps> = {
  'aws-eks in API mode': (stack) => ({ cluster: v1Cluster(stack, { authenticationMode: eks.AuthenticationMode.API }) }),
  'aws-eks in both modes': (stack) => ({
    cluster: v1Cluster(stack, { authenticationMode: eks.AuthenticationMode.API_AND_CONFIG_MAP }),
  }),
  'aws-eks-v2 in Auto Mode with no kubectl': (stack) => ({
    cluster: v2Cluster(stack, { kubectlProviderOptions: undefined, defaultCapacityType: undefined }),
  }),
  'an imported aws-eks-v2 cluster': (stack) => ({
    cluster: eksV2.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'shop' }),
    wholeCluster: true,
  }),
  'an imported cluster, when asked': (stack) => ({
    cluster: eks.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'shop', kubectlRoleArn: KUBECTL_ROLE }),
    namespaces: ['shop'],
    accessEntry: true,
  }),
  'a CfnCluster': (stack) => ({
    cluster: new eks.CfnCluster(stack, 'Cluster', {
      roleArn: KUBECTL_ROLE,
      resourcesVpcConfig: { subnetIds: ['a', 'b'] },
      accessConfig: { authenticationMode: 'API' },
    }),
    vpc: new ec2.Vpc(stack, 'Vpc'),
  }),
};

for (const [name, props] of Object.entries(WITH_ENTRIES)) {
  test(`Drain gets an access entry on ${name}`, () => {
    const stack = newStack();
    const { entry, assumed, network } = deploy(stack, props(stack));
    assert.match(
      JSON.stringify(entry?.AccessPolicies),
      /"Type":"cluster".*cluster-access-policy\/AmazonEKSClusterAdminPolicy/,
    );
    assert.deepEqual([assumed, network], [undefined, undefined]);
  });
}

test('in CONFIG_MAP mode Drain assumes the kubectl role, which trusts it by name', () => {
  const stack = newStack();
  const cluster = v1Cluster(stack);
  const { entry, assumed, roleArn } = deploy(stack, { cluster });

  assert.deepEqual([entry, assumed], [undefined, stack.resolve(cluster.adminRole.roleArn)]);
  assert.deepEqual(trustOf(cluster).at(-1)?.Principal, { AWS: roleArn });
});

test("in CONFIG_MAP mode the kubectl role trusts an application stack's Drain by its path", () => {
  const app = newApp();
  const cluster = v1Cluster(newStack(app, 'cluster'));
  const { template, teardown } = deploy(newStack(app, 'shop'), { cluster, namespaces: ['shop'] });

  assert.equal(template.get(template.idOf(teardown.drainFunction.role)).Properties.Path, '/eks-teardown/shop/');
  assert.match(
    JSON.stringify(trustOf(cluster).at(-1)?.Condition),
    /"ArnLike":{"aws:PrincipalArn".*:iam::111122223333:role\/eks-teardown\/shop\/\*"/,
  );
  assert.deepEqual(cluster.stack.dependencies, []);
});

test("an imported cluster's kubectl role, subnets and group are used, and the trust to add is named", () => {
  const stack = newStack();
  const cluster = eks.Cluster.fromClusterAttributes(stack, 'Cluster', {
    clusterName: 'shop',
    kubectlRoleArn: KUBECTL_ROLE,
    kubectlPrivateSubnetIds: ['subnet-1'],
    kubectlSecurityGroupId: 'sg-1',
  });
  const { entry, assumed, network } = deploy(stack, { cluster, namespaces: ['shop'] });

  assert.deepEqual([entry, assumed], [undefined, KUBECTL_ROLE]);
  assert.deepEqual(network, { SubnetIds: ['subnet-1'], SecurityGroupIds: ['sg-1'] });
  assert.equal(
    Annotations.fromStack(stack).findInfo('*', Match.stringLikeRegexp('path /eks-teardown/shop-stack/')).length,
    1,
  );
  assert.deepEqual(warnings(stack), ['unknownVpc']);
});

const CLOSED: Record<string, (stack: Stack) => eks.Cluster | eksV2.Cluster> = {
  'aws-eks, private': (stack) => v1Cluster(stack, { endpointAccess: eks.EndpointAccess.PRIVATE }),
  'aws-eks, restricted': (stack) =>
    v1Cluster(stack, { endpointAccess: eks.EndpointAccess.PUBLIC_AND_PRIVATE.onlyFrom('192.0.2.0/24') }),
  'aws-eks-v2, private': (stack) => v2Cluster(stack, { endpointAccess: eksV2.EndpointAccess.PRIVATE }),
  'aws-eks-v2, private, no kubectl': (stack) =>
    v2Cluster(stack, { endpointAccess: eksV2.EndpointAccess.PRIVATE, kubectlProviderOptions: undefined }),
};

for (const [name, newCluster] of Object.entries(CLOSED)) {
  test(`${name}: Drain joins the VPC and is kept warm, and Sweep stays outside`, () => {
    const stack = newStack();
    const cluster = newCluster(stack);
    const { template, teardown, network } = deploy(stack, { cluster });

    const SubnetIds = cluster.vpc.privateSubnets.map((subnet) => subnet.subnetId);
    assert.deepEqual(network, stack.resolve({ SubnetIds, SecurityGroupIds: [cluster.clusterSecurityGroupId] }));
    assert.equal(template.get(template.idOf(teardown.sweepFunction)).Properties.VpcConfig, undefined);
    const { ScheduleExpression, Targets } = template.properties('AWS::Events::Rule');
    assert.equal(ScheduleExpression, 'rate(7 days)');
    assert.deepEqual(
      Targets,
      stack.resolve([{ Arn: teardown.drainFunction.functionArn, Id: 'Target0', Input: '{"KeepWarm":true}' }]),
    );
  });
}

test('an endpoint open to 0.0.0.0/0 keeps Drain outside the VPC', () => {
  const stack = newStack();
  const { network, template } = deploy(stack, {
    cluster: v1Cluster(stack, { endpointAccess: eks.EndpointAccess.PUBLIC_AND_PRIVATE.onlyFrom('0.0.0.0/0') }),
  });
  assert.deepEqual([network, template.ids('AWS::Events::Rule')], [undefined, []]);
});

test('`vpcSubnets` and `securityGroups` place Drain for a cluster that cannot say', () => {
  const stack = newStack();
  const vpc = new ec2.Vpc(stack, 'Vpc');
  const { network } = deploy(stack, {
    cluster: eksV2.Cluster.fromClusterAttributes(stack, 'Cluster', { clusterName: 'shop', vpc }),
    namespaces: ['shop'],
    vpcSubnets: { subnets: vpc.privateSubnets.slice(0, 1) },
    securityGroups: [ec2.SecurityGroup.fromSecurityGroupId(stack, 'Group', 'sg-1')],
  });
  assert.deepEqual(
    network,
    stack.resolve({ SubnetIds: [vpc.privateSubnets[0]?.subnetId], SecurityGroupIds: ['sg-1'] }),
  );
});
