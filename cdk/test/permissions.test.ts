import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { test } from 'node:test';
import { renderTemplate, TEMPLATE_PATH } from '../tools/template';
import { allowedActions, DEPLOYMENTS, EVERY_FEATURE, VPC } from './deployments';
import { allows, type Request } from './iam';

const PHASES = ['Drain', 'Sweep'] as const;
const ec2 = (resource: string) => `arn:aws:ec2:eu-west-1:111122223333:${resource}`;
const tags = (values: Record<string, string>) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [`aws:ResourceTag/${key}`, value]));
const changes = (actions: string[]) =>
  actions.filter((action) => !/^logs:|:(Describe|List|Get|Invoke|Assume)/.test(action));

const inVpc = { 'ec2:Vpc': ec2(`vpc/${VPC}`) };
const balancer = 'arn:aws:elasticloadbalancing:eu-west-1:111122223333:loadbalancer/app/web/0123456789abcdef';
const node = tags({ 'kubernetes.io/cluster/shop': 'owned', 'eks:eks-cluster-name': 'shop' });
const profile = (name: string) => `arn:aws:iam::111122223333:instance-profile/karpenter/eu-west-1/x/${name}`;
const stack = (name: string) => `arn:aws:cloudformation:eu-west-1:111122223333:stack/${name}/0123`;
const DELETE = { 'route53:ChangeResourceRecordSetsActions': ['DELETE'] };

/** A request that is allowed, and the changes to it that must each make it denied. */
const BOUNDARIES: [Request, Partial<Request>[]][] = [
  [
    { action: 'ec2:DeleteSecurityGroup', resource: ec2('security-group/sg-1'), context: inVpc },
    [
      { context: { 'ec2:Vpc': ec2('vpc/vpc-2') } },
      { context: { ...inVpc, ...tags({ 'aws:cloudformation:stack-id': stack('other') }) } },
    ],
  ],
  [
    { action: 'ec2:RevokeSecurityGroupIngress', resource: ec2('security-group/sg-1'), context: inVpc },
    [{ context: { 'ec2:Vpc': ec2('vpc/vpc-2') } }],
  ],
  [
    { action: 'ec2:DeleteNetworkInterface', resource: ec2('network-interface/eni-1'), context: inVpc },
    [{ context: { 'ec2:Vpc': ec2('vpc/vpc-2') } }],
  ],
  [
    {
      action: 'elasticloadbalancing:DeleteLoadBalancer',
      resource: balancer,
      context: tags({ 'elbv2.k8s.aws/cluster': 'shop' }),
    },
    [
      { context: {} },
      { context: tags({ 'elbv2.k8s.aws/cluster': 'shop-2' }) },
      { context: tags({ 'kubernetes.io/cluster/shop': 'shared' }) },
      { context: tags({ 'kubernetes.io/cluster/shop-2': 'owned', 'kubernetes.io/service-name': 'shop/web' }) },
      { resource: balancer.replace('eu-west-1', 'us-east-1') },
    ],
  ],
  [
    { action: 'ec2:TerminateInstances', resource: ec2('instance/i-1'), context: node },
    [
      { context: {} },
      { context: tags({ 'eks:eks-cluster-name': 'shop-2' }) },
      { context: { ...node, ...tags({ 'aws:autoscaling:groupName': 'nodes' }) } },
    ],
  ],
  [
    {
      action: 'iam:DeleteInstanceProfile',
      resource: profile('shop_1'),
      context: tags({ 'topology.kubernetes.io/region': 'eu-west-1' }),
    },
    [{ resource: profile('shop-2_1') }, { context: tags({ 'topology.kubernetes.io/region': 'us-east-1' }) }],
  ],
  [
    { action: 'route53:ChangeResourceRecordSets', resource: 'arn:aws:route53:::hostedzone/Z1', context: DELETE },
    [
      { resource: 'arn:aws:route53:::hostedzone/Z2' },
      { context: { 'route53:ChangeResourceRecordSetsActions': ['DELETE', 'UPSERT'] } },
    ],
  ],
  [
    { action: 'cloudformation:ListStackResources', resource: stack('shop-stack-Nested-1') },
    [{ resource: stack('payments') }],
  ],
  [{ action: 'cloudformation:GetTemplate', resource: stack('shop-stack') }, [{ resource: stack('payments') }]],
];

for (const [name, deployment] of Object.entries(DEPLOYMENTS)) {
  for (const [request, nearMisses] of BOUNDARIES) {
    test(`${name}: ${request.action} stops at what is the cluster's`, async () => {
      for (const phase of PHASES) {
        const statements = deployment(phase, EVERY_FEATURE);
        assert.ok(await allows(statements, request));
        for (const change of nearMisses)
          assert.ok(!(await allows(statements, { ...request, ...change })), JSON.stringify(change));
      }
    });
  }

  test(`${name}: with no cluster name, what no controller has tagged is still out of reach`, async () => {
    const statements = deployment('Sweep', {}, { unnamed: true });
    for (const [action, resource] of [
      ['ec2:TerminateInstances', ec2('instance/i-1')],
      ['elasticloadbalancing:DeleteLoadBalancer', balancer],
    ] as const) {
      assert.ok(await allows(statements, { action, resource, context: node }));
      assert.ok(!(await allows(statements, { action, resource, context: tags({ Name: 'database' }) })));
    }
  });

  test(`${name}: no action has a wildcard, and no ARN assumes the partition`, () => {
    const statements = PHASES.flatMap((phase) =>
      deployment(phase, { ...EVERY_FEATURE, RoleArn: undefined }, { partition: 'aws-cn' }),
    );
    assert.deepEqual(
      statements.flatMap((it) => it.Action).filter((action) => /[*?]/.test(action)),
      [],
    );
    assert.doesNotMatch(JSON.stringify(statements), /arn:aws:/);
  });

  test(`${name}: each optional action comes only with its feature`, () => {
    const base = allowedActions(deployment('Drain', {}));
    const added = Object.entries(EVERY_FEATURE).map(([key, value]: [string, unknown]) => [
      key,
      allowedActions(deployment('Drain', { [key]: value })).filter((action) => !base.includes(action)),
    ]);
    assert.deepEqual(Object.fromEntries(added), {
      DeleteVolumes: ['ec2:DeleteVolume'],
      OverrideDeletionProtection: ['ec2:ModifyInstanceAttribute', 'elasticloadbalancing:ModifyLoadBalancerAttributes'],
      HostedZoneIds: ['route53:ChangeResourceRecordSets', 'route53:ListResourceRecordSets'],
      RoleArn: ['sts:AssumeRole'],
    });
  });
}

test('a dry run may change nothing', () => {
  for (const phase of PHASES)
    assert.deepEqual(changes(allowedActions(DEPLOYMENTS.construct(phase, { ...EVERY_FEATURE, DryRun: 'true' }))), []);
});

test('a Drain with namespaces may touch no instance, launch template or instance profile', () => {
  const actions = allowedActions(DEPLOYMENTS.construct('Drain', { ...EVERY_FEATURE, Namespaces: ['shop'] }));
  assert.deepEqual(
    actions.filter((action) => /Instance|LaunchTemplate/.test(action)),
    ['ec2:DescribeInstances'],
  );
});

test("with every feature and the longest name, a role's inline policies fit IAM's 10,240 characters", () => {
  for (const phase of PHASES) {
    const { length } = JSON.stringify(
      DEPLOYMENTS.construct(phase, EVERY_FEATURE, { clusterName: 'n'.repeat(100), partition: 'aws-us-gov' }),
    );
    // The rest is for the VPC statement, longer generated names and more zones.
    assert.ok(length < 10_240 - 1500, `${phase} has ${length}`);
  }
});

test('template.yaml has the current permissions (run `npm run template`)', () => {
  assert.equal(fs.readFileSync(TEMPLATE_PATH, 'utf8'), renderTemplate());
});
