import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  Aspects,
  CfnCondition,
  CfnOutput,
  CfnResource,
  Fn,
  NestedStack,
  RemovalPolicy,
  Stack,
  Stage,
  Tags,
} from 'aws-cdk-lib';
import { CfnAutoScalingGroup } from 'aws-cdk-lib/aws-autoscaling';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as route53 from 'aws-cdk-lib/aws-route53';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import { EksTeardown } from '../src';
import { ENV, MODULES, newApp, newStack, v1Cluster, v2Cluster } from './fixtures';
import { DRAIN, SWEEP, Synthesized, warnings } from './synthesized';

const BOTH = { drains: 1, sweeps: 1 };
const DRAIN_ONLY = { drains: 1, sweeps: 0 };
const SWEEP_ONLY = { drains: 0, sweeps: 1 };
const NEITHER = { drains: 0, sweeps: 0 };

const stackEdges = (...stacks: Stack[]) => stacks.map((stack) => stack.dependencies.map((it) => it.stackName).sort());

for (const [module, newCluster] of Object.entries(MODULES)) {
  test(`${module}: one stack goes Drain, controller, cluster, Sweep, network, with later resources too`, () => {
    const stack = newStack();
    const cluster = newCluster(stack);
    new EksTeardown(stack, 'Teardown', { cluster });
    const bucket = new s3.Bucket(stack, 'Logs', { autoDeleteObjects: true, removalPolicy: RemovalPolicy.DESTROY });
    const nodes = cluster.addAutoScalingGroupCapacity('Nodes', { instanceType: new ec2.InstanceType('m5.large') });
    cluster.addFargateProfile('Fargate', { selectors: [{ namespace: 'jobs' }] });

    const template = new Synthesized(stack).assertOrdered(BOTH);
    const [drain, sweep] = [template.only(DRAIN), template.only(SWEEP)];
    template.assertDeletedInOrder(
      drain,
      template.only('Custom::AWSCDK-EKS-HelmChart'),
      nodes,
      cluster,
      sweep,
      cluster.vpc,
    );
    template.assertDeletedInOrder(sweep, template.only('Custom::S3AutoDeleteObjects'), bucket);
    assert.deepEqual(warnings(stack), []);
  });

  test(`${module}: a network stack and an application stack gain no edge between them`, () => {
    const build = (teardown: boolean) => {
      const app = newApp();
      const stacks = [newStack(app, 'network'), newStack(app, 'cluster'), newStack(app, 'shop')] as const;
      const cluster = newCluster(stacks[1], { vpc: new ec2.Vpc(stacks[0], 'Vpc') });
      new ec2.SecurityGroup(stacks[2], 'Group', { vpc: cluster.vpc, description: cluster.clusterName });
      if (teardown) {
        new EksTeardown(stacks[1], 'Teardown', { cluster });
        new EksTeardown(stacks[2], 'Teardown', { cluster, namespaces: ['shop'] });
      }
      app.synth();
      return stacks;
    };
    const [network, cluster, shop] = build(true);
    new Synthesized(network).assertOrdered(NEITHER);
    new Synthesized(cluster).assertOrdered(BOTH);
    new Synthesized(shop).assertOrdered(DRAIN_ONLY);
    assert.deepEqual(stackEdges(network, cluster, shop), stackEdges(...build(false)));
  });

  test(`${module}: beside a second cluster in its stack and VPC, each gets a Sweep, with no cycle`, () => {
    const stack = newStack();
    const vpc = new ec2.Vpc(stack, 'Vpc');
    // aws-eks allows one of its clusters to a stack.
    const pairs = [newCluster(stack, { vpc }), v2Cluster(stack, { vpc }, 'Green')].map((cluster) => {
      cluster.addServiceAccount('Account');
      return { cluster, teardown: new EksTeardown(stack, `${cluster.node.id}Teardown`, { cluster }) };
    });

    const template = new Synthesized(stack).assertOrdered({ drains: 2, sweeps: 2 });
    for (const { cluster, teardown } of pairs) {
      template.assertDeletedInOrder(cluster, teardown.node.findChild('Sweep').node.findChild('Resource'), vpc);
    }
  });

  for (const place of ['root', 'nested stack']) {
    test(`${module}: a cluster two stacks deep, with the construct in the ${place}, is ordered at every level`, () => {
      const root = newStack();
      const network = new NestedStack(root, 'Network');
      const middle = new NestedStack(root, 'Middle');
      const inner = new NestedStack(middle, 'Inner');
      const cluster = newCluster(inner, { vpc: new ec2.Vpc(network, 'Vpc') });
      new EksTeardown(place === 'root' ? root : inner, 'Teardown', { cluster });
      const storage = new NestedStack(root, 'Storage');
      new s3.Bucket(storage, 'Logs');
      const apps = new NestedStack(root, 'Apps');
      new iam.Role(apps, 'Role', { assumedBy: new iam.AccountRootPrincipal(), description: cluster.clusterName });
      const role = new iam.Role(middle, 'Karpenter', { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
      const nodes = new CfnAutoScalingGroup(root, 'Nodes', { minSize: '1', maxSize: '1' });

      new Synthesized(inner).assertOrdered(SWEEP_ONLY);
      new Synthesized(middle).assertOrdered(NEITHER).assertDeletedInOrder(inner, role);
      const template = new Synthesized(root).assertOrdered(DRAIN_ONLY);
      template.assertDeletedInOrder(template.only(DRAIN), apps, middle, storage);
      template.assertDeletedInOrder(nodes, middle, network);
    });
  }

  test(`${module}: dependencies between whole constructs, in either direction, make no cycle`, () => {
    const stack = newStack();
    const cluster = newCluster(stack);
    const wrapper = new Construct(stack, 'Wrapper');
    new EksTeardown(wrapper, 'Teardown', { cluster });
    wrapper.node.addDependency(cluster);
    new s3.Bucket(stack, 'Later').node.addDependency(wrapper);

    new Synthesized(stack).assertOrdered(BOTH);
  });
}

test('two clusters in sibling nested stacks do not wait for each other', () => {
  const root = newStack();
  const vpc = new ec2.Vpc(root, 'Vpc');
  const [blue, green] = ['Blue', 'Green'].map((id) => {
    const nested = new NestedStack(root, id);
    new EksTeardown(nested, 'Teardown', { cluster: v2Cluster(nested, { vpc }) });
    return nested;
  });

  const template = new Synthesized(root).assertOrdered({ drains: 2, sweeps: 0 });
  assert.ok(!template.after(template.idOf(blue)).has(template.idOf(green)));
  assert.ok(!template.after(template.idOf(green)).has(template.idOf(blue)));
  assert.deepEqual(warnings(root), []);
});

test('what an Aspect adds is ordered, whatever its priority, in a stage too', () => {
  const stack = new Stack(new Stage(newApp(), 'Prod', { env: ENV }), 'Shop');
  new EksTeardown(stack, 'Teardown', { cluster: v2Cluster(stack) });
  const last = new Construct(stack, 'Last');
  const visit = (node: Construct) => {
    if (node === last) new s3.CfnBucket(last, 'Bucket');
  };
  Aspects.of(last).add({ visit }, { priority: 1_000_000 });

  const template = new Synthesized(stack).assertOrdered(BOTH);
  template.assertDeletedInOrder(template.only(SWEEP), template.only('AWS::S3::Bucket'));
});

test('references written as text count as dependencies', () => {
  const stack = newStack();
  const cluster = v2Cluster(stack);
  (cluster.node.defaultChild as CfnResource).overrideLogicalId('Shop');
  new EksTeardown(stack, 'Teardown', { cluster });
  new s3.CfnBucket(stack, 'ByRef', { bucketName: `logs-${Fn.ref('Shop')}` });
  new s3.CfnBucket(stack, 'BySub', { bucketName: Fn.sub('logs-${Shop.Id}') });
  new s3.CfnBucket(stack, 'ByOverride').addOverride('DependsOn', 'Shop');
  new s3.CfnBucket(stack, 'ByChain').addPropertyOverride('BucketName', { 'Fn::GetAtt': 'ByRef.Arn' });

  const template = new Synthesized(stack).assertOrdered(BOTH);
  for (const id of template.ids('AWS::S3::Bucket')) template.assertDeletedInOrder(id, 'Shop');
});

test("another stack's resource with the cluster's logical id is not taken for the cluster", () => {
  const app = newApp();
  const [other, stack] = [newStack(app, 'other'), newStack(app)];
  const cluster = v2Cluster(stack);
  const namesake = new s3.CfnBucket(other, 'Namesake');
  for (const resource of [namesake, cluster.node.defaultChild as CfnResource]) resource.overrideLogicalId('Shop');
  const bucket = new s3.CfnBucket(stack, 'Logs', { bucketName: `${namesake.ref}-logs` });
  new EksTeardown(stack, 'Teardown', { cluster });

  const template = new Synthesized(stack);
  template.assertDeletedInOrder(template.only(SWEEP), bucket);
});

test('a conditional resource is waited for without a DependsOn', () => {
  const stack = newStack();
  new EksTeardown(stack, 'Teardown', { cluster: v2Cluster(stack) });
  new s3.CfnBucket(stack, 'Maybe').cfnOptions.condition = new CfnCondition(stack, 'Wanted', {
    expression: Fn.conditionEquals('a', 'b'),
  });

  const template = new Synthesized(stack).assertOrdered(BOTH);
  assert.deepEqual(
    template.ids(/./).filter((id) => template.get(id).DependsOn?.includes('Maybe')),
    [],
  );
});

test('Drain also waits for the reader that CDK adds for a reference between Regions', () => {
  const app = newApp();
  const far = new Stack(app, 'far', { env: { ...ENV, region: 'us-east-1' }, crossRegionReferences: true });
  const stack = new Stack(app, 'near', { env: ENV, crossRegionReferences: true });
  new EksTeardown(stack, 'Teardown', { cluster: v2Cluster(newStack(app)), namespaces: ['shop'] });
  new CfnOutput(stack, 'Far', { value: new s3.CfnBucket(far, 'Bucket').ref });

  const template = new Synthesized(stack).assertOrdered(DRAIN_ONLY);
  template.assertDeletedInOrder(template.only(DRAIN), template.only('Custom::CrossRegionExportReader'));
});

test("a policy that the app attaches to Sweep's role outlasts Sweep", () => {
  const stack = newStack();
  const { sweepFunction } = new EksTeardown(stack, 'Teardown', { cluster: v2Cluster(stack) });
  const policy = new iam.Policy(stack, 'Extra', {
    statements: [new iam.PolicyStatement({ actions: ['ec2:DescribeVpcs'], resources: ['*'] })],
  });
  sweepFunction?.role?.attachInlinePolicy(policy);

  const template = new Synthesized(stack);
  template.assertDeletedInOrder(template.only(SWEEP), policy);
});

test('a security group that mentions the cluster gets a warning instead of a cycle', () => {
  const stack = newStack();
  const cluster = v2Cluster(stack);
  new EksTeardown(stack, 'Teardown', { cluster });
  const group = new ec2.SecurityGroup(stack, 'Pods', { vpc: cluster.vpc });
  Tags.of(group).add('karpenter.sh/discovery', cluster.clusterName);

  new Synthesized(stack).assertOrdered(BOTH);
  assert.deepEqual(warnings(group), ['securityGroupFollowsCluster']);
  assert.deepEqual(warnings(stack), ['securityGroupFollowsCluster']);
});

test('nodes in the nested stack that holds the VPC get a warning instead of a cycle', () => {
  const stack = newStack();
  const network = new NestedStack(stack, 'Network');
  new CfnAutoScalingGroup(network, 'Nat', { minSize: '1', maxSize: '1' });
  new EksTeardown(stack, 'Teardown', { cluster: v2Cluster(stack, { vpc: new ec2.Vpc(network, 'Vpc') }) });

  new Synthesized(stack).assertOrdered(BOTH);
  assert.deepEqual(warnings(stack), ['nodesOutliveSweep']);
});

test('a zone or an owner id that depends on the cluster goes to Drain only', () => {
  const stack = newStack();
  const cluster = v1Cluster(stack);
  const [free, bound] = ['Free', 'Bound'].map(
    (id) => new route53.PublicHostedZone(stack, id, { zoneName: `${id}.example.com` }),
  );
  assert.ok(free && bound);
  new EksTeardown(stack, 'Teardown', { cluster, hostedZones: [free, bound], externalDnsOwnerId: cluster.clusterName });
  bound.node.addDependency(cluster);

  const template = new Synthesized(stack).assertOrdered(BOTH);
  const [drain, sweep] = [template.properties(DRAIN), template.properties(SWEEP)];
  assert.deepEqual(
    [drain.HostedZoneIds, drain.ExternalDnsOwnerId],
    stack.resolve([[free.hostedZoneId, bound.hostedZoneId], cluster.clusterName]),
  );
  assert.deepEqual([sweep.HostedZoneIds, sweep.ExternalDnsOwnerId], [stack.resolve([free.hostedZoneId]), undefined]);
  assert.deepEqual(warnings(stack), ['zoneFollowsCluster', 'ownerIdFollowsCluster']);
});

test("a nested Sweep gets the parent's zone, and the given name for an owner id that is the cluster's name", () => {
  const root = newStack();
  const nested = new NestedStack(root, 'Nested');
  const cluster = v2Cluster(nested, { clusterName: 'shop' });
  const zone = new route53.PublicHostedZone(root, 'Zone', { zoneName: 'example.com' });
  new EksTeardown(root, 'Teardown', { cluster, hostedZones: [zone], externalDnsOwnerId: cluster.clusterName });

  new Synthesized(root).assertOrdered(DRAIN_ONLY).assertDeletedInOrder(nested, zone);
  const sweep = new Synthesized(nested).assertOrdered(SWEEP_ONLY).properties(SWEEP);
  assert.match(JSON.stringify(sweep.HostedZoneIds), /^\[{"Ref":"referenceto\w*Zone\w*"}\]$/);
  assert.equal(sweep.ExternalDnsOwnerId, 'shop');
});

test('a tag that makes Sweep refer to the cluster fails synthesis', () => {
  const stack = newStack();
  const cluster = v2Cluster(stack);
  Tags.of(new EksTeardown(stack, 'Teardown', { cluster })).add('cluster', cluster.clusterName);

  assert.throws(() => new Synthesized(stack), /Sweep must be deleted after the cluster, but refers to it/);
});

test('synthesizing twice gives the same template', () => {
  const app = newApp();
  const stack = newStack(app);
  const zone = new route53.PublicHostedZone(stack, 'Zone', { zoneName: 'example.com' });
  new EksTeardown(stack, 'Teardown', { cluster: v1Cluster(stack), hostedZones: [zone] });

  const first = new Synthesized(stack).resources;
  app.synth({ force: true });
  assert.deepEqual(new Synthesized(stack).resources, first);
});
