import assert from 'node:assert/strict';
import { test } from 'node:test';
import { type App, CfnParameter, Duration, NestedStack, Stack } from 'aws-cdk-lib';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as eksV2 from 'aws-cdk-lib/aws-eks-v2';
import * as route53 from 'aws-cdk-lib/aws-route53';
import { AwsSolutionsChecks } from 'cdk-nag';
import { EksTeardown, type EksTeardownProps } from '../src';
import { FUNCTION_FOLDER } from '../src/private/code';
import { functionFolder, MODULES, newApp, newStack, v1Cluster, v2Cluster } from './fixtures';
import { DRAIN, SWEEP, Synthesized, warnings } from './synthesized';

const imported = (stack: Stack, clusterName = 'shop') =>
  eks.Cluster.fromClusterAttributes(stack, `Imported${stack.node.children.length}`, { clusterName });
const zone = (stack: Stack, id: string) =>
  route53.HostedZone.fromHostedZoneId(stack, `Zone${stack.node.children.length}`, id);

function properties(template: Synthesized, type: string): Record<string, unknown> {
  return Object.fromEntries(Object.entries(template.properties(type)).filter(([name]) => name !== 'ServiceToken'));
}

test('by default each resource gets only the cluster, and Sweep finds a generated name by logical id', () => {
  const stack = newStack();
  const cluster = v2Cluster(stack);
  new EksTeardown(stack, 'Teardown', { cluster });

  const template = new Synthesized(stack);
  assert.deepEqual(properties(template, DRAIN), { ClusterName: { Ref: template.idOf(cluster) } });
  assert.deepEqual(properties(template, SWEEP), {
    ClusterLogicalId: template.idOf(cluster),
    VpcId: { Ref: template.idOf(cluster.vpc) },
  });
});

test('every prop reaches the resources that take it', () => {
  const stack = newStack();
  const cluster = v2Cluster(stack, { clusterName: 'shop' });
  new EksTeardown(stack, 'Teardown', {
    cluster,
    wholeCluster: true,
    dryRun: true,
    deleteVolumes: true,
    overrideDeletionProtection: true,
    hostedZones: ['Z1', '/hostedzone/Z2', 'arn:aws:route53:::hostedzone/Z1'].map((id) => zone(stack, id)),
    externalDnsOwnerId: 'shop-dns',
    alsoDelete: [
      { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', namespace: 'argocd', labelSelector: 'team in (a, b)' },
    ],
    timeout: Duration.minutes(20),
  });

  const template = new Synthesized(stack);
  const shared = {
    DryRun: true,
    OverrideDeletionProtection: true,
    HostedZoneIds: ['Z1', 'Z2'],
    ExternalDnsOwnerId: 'shop-dns',
    ServiceTimeout: '1200',
  };
  assert.deepEqual(properties(template, SWEEP), {
    ...shared,
    ClusterName: 'shop',
    VpcId: { Ref: template.idOf(cluster.vpc) },
  });
  assert.deepEqual(properties(template, DRAIN), {
    ...shared,
    ClusterName: { Ref: template.idOf(cluster) },
    DeleteVolumes: true,
    AlsoDelete: [
      { ApiVersion: 'argoproj.io/v1alpha1', Kind: 'Application', Namespace: 'argocd', LabelSelector: 'team in (a, b)' },
    ],
  });
});

test('`wholeCluster` marks a cluster outside the stack as external', () => {
  const stack = newStack();
  new EksTeardown(stack, 'Teardown', { cluster: imported(stack), wholeCluster: true });
  assert.deepEqual(properties(new Synthesized(stack), DRAIN), { ClusterName: 'shop', ExternalCluster: true });
});

test('values known only at deployment pass through', () => {
  const stack = newStack();
  const cluster = imported(stack, new CfnParameter(stack, 'Name').valueAsString);
  new EksTeardown(stack, 'Teardown', {
    cluster,
    namespaces: new CfnParameter(stack, 'List', { type: 'CommaDelimitedList' }).valueAsList,
  });
  assert.deepEqual(properties(new Synthesized(stack), DRAIN), {
    ClusterName: { Ref: 'Name' },
    Namespaces: { Ref: 'List' },
  });
});

test('`namespaces` on a cluster of the same stack warns unless another EksTeardown sweeps it', () => {
  for (const [swept, expected] of [
    [false, ['noSweep']],
    [true, []],
  ] as const) {
    const stack = newStack();
    const cluster = v2Cluster(stack);
    new EksTeardown(stack, 'Shop', { cluster, namespaces: ['shop'] });
    if (swept) new EksTeardown(stack, 'All', { cluster });
    assert.deepEqual(warnings(stack), expected);
  }
});

test("a nested Sweep's function allows the root stack, and its log outlives the stack", () => {
  const root = newStack();
  const nested = new NestedStack(root, 'Nested');
  const { sweepFunction } = new EksTeardown(nested, 'Teardown', { cluster: v2Cluster(nested) });

  const [outer, inner] = [new Synthesized(root), new Synthesized(nested)];
  const { Environment, Timeout, MemorySize, RecursiveLoop, Runtime } = inner.get(inner.idOf(sweepFunction)).Properties;
  assert.deepEqual([Timeout, MemorySize, RecursiveLoop, Runtime], [900, 512, 'Allow', 'provided.al2023']);
  const parameter = (Environment as { Variables: { ALLOWED_STACKS: { Ref: string } } }).Variables.ALLOWED_STACKS.Ref;
  assert.deepEqual((outer.properties('AWS::CloudFormation::Stack').Parameters as Record<string, unknown>)[parameter], {
    Ref: 'AWS::StackName',
  });
  const log = inner.get(inner.only('AWS::Logs::LogGroup'));
  assert.deepEqual([log.DeletionPolicy, log.Properties], ['Retain', { RetentionInDays: 30 }]);
});

test('the architecture is that of the packaged zip, and a package without one is refused', () => {
  const add = (...zips: string[]) => {
    const stack = newStack(newApp({ [FUNCTION_FOLDER]: functionFolder(...zips) }));
    new EksTeardown(stack, 'Teardown', { cluster: imported(stack), wholeCluster: true });
    return new Synthesized(stack).properties('AWS::Lambda::Function').Architectures;
  };
  assert.deepEqual([add('x86_64.zip'), add('arm64.zip')], [['x86_64'], ['arm64']]);
  assert.throws(() => add(), /neither x86_64.zip nor arm64.zip.*npm run package/);
});

for (const [module, newCluster] of Object.entries(MODULES)) {
  test(`${module}: adding the construct changes nothing that exists but DependsOn and the kubectl role's trust`, () => {
    const build = (teardown: boolean) => {
      const stack = newStack();
      const cluster = newCluster(stack);
      if (teardown) new EksTeardown(stack, 'Teardown', { cluster });
      return new Synthesized(stack);
    };
    const [before, after] = [build(false), build(true)];
    for (const id of before.ids(/^(?!AWS::CDK::Metadata)/)) {
      const ignored = id.includes('CreationRole') ? { AssumeRolePolicyDocument: 0 } : {};
      assert.deepEqual({ ...after.get(id).Properties, ...ignored }, { ...before.get(id).Properties, ...ignored }, id);
    }
  });
}

test('logical ids stay as released: a new one replaces a function, which CloudFormation refuses', () => {
  const ours = (stack: Stack) =>
    new Synthesized(stack)
      .ids(/./)
      .filter((id) => id.includes('Teardown'))
      .sort();
  const flat = newStack();
  new EksTeardown(flat, 'Teardown', { cluster: v2Cluster(flat, { endpointAccess: eksV2.EndpointAccess.PRIVATE }) });
  assert.deepEqual(ours(flat), [
    'TeardownDrainAccess68A5BF6E',
    'TeardownDrainF5668FEB',
    'TeardownDrainHandlerFunctionFD28CA0E',
    'TeardownDrainHandlerLogs46ED525E',
    'TeardownDrainHandlerPolicyF1AF2521',
    'TeardownDrainHandlerRole71AF0B8E',
    'TeardownDrainKeepWarm639F436D',
    'TeardownDrainKeepWarmAllowEventRuleshopstackTeardownDrainHandlerFunction911B1127CD685D0D',
    'TeardownSweep030B1AE9',
    'TeardownSweepHandlerFunction25765ED6',
    'TeardownSweepHandlerLogs9E433D11',
    'TeardownSweepHandlerPolicy4358EE91',
    'TeardownSweepHandlerRole02FF767D',
  ]);

  const root = newStack();
  const nested = new NestedStack(root, 'Nested');
  new EksTeardown(new NestedStack(root, 'Other'), 'Teardown', { cluster: v2Cluster(nested) });
  assert.deepEqual(
    [...ours(root), ...ours(nested)],
    [
      'OtherTeardownDrainAccessF142AAE2',
      'OtherTeardownDrainCACC4316',
      'OtherTeardownDrainHandlerFunctionD336BCB4',
      'OtherTeardownDrainHandlerLogsA0B33836',
      'OtherTeardownDrainHandlerPolicyA8FE9814',
      'OtherTeardownDrainHandlerRole6BDBE84A',
      'OtherTeardownSweep15C1448B',
      'OtherTeardownSweepHandlerFunction0B6F27B8',
      'OtherTeardownSweepHandlerLogs007B6DCD',
      'OtherTeardownSweepHandlerPolicy5C9C3DA1',
      'OtherTeardownSweepHandlerRole0846C22C',
    ],
  );
});

test("cdk-nag's AwsSolutions pack finds nothing in the construct", () => {
  const app = newApp();
  const stack = newStack(app);
  const cluster = v1Cluster(stack, { endpointAccess: eks.EndpointAccess.PRIVATE });
  new EksTeardown(stack, 'Teardown', {
    cluster,
    deleteVolumes: true,
    overrideDeletionProtection: true,
    hostedZones: [zone(stack, 'Z1')],
  });
  app.synth();

  const { violations } = new AwsSolutionsChecks(app).validateScope(stack);
  const paths = violations.flatMap((violation) =>
    violation.violatingResources.map((resource) => resource.constructPath ?? ''),
  );
  assert.ok(
    paths.some((path) => path.includes('/Cluster/')),
    "the pack should at least fault CDK's own cluster",
  );
  assert.deepEqual(
    paths.filter((path) => path.includes('/Teardown/')),
    [],
  );
});

const shop = { namespaces: ['shop'] };
const REFUSED: [RegExp, (stack: Stack, app: App) => Partial<EksTeardownProps>][] = [
  [/imported or belongs to another stack.*`namespaces.*`wholeCluster/, () => ({})],
  [
    /cluster other\/Cluster is imported or belongs to another stack/,
    (_, app) => ({ cluster: v2Cluster(newStack(app, 'other')) }),
  ],
  [
    /region us-east-1 and this stack in eu-west-1/,
    (_, app) => ({ ...shop, cluster: imported(new Stack(app, 'far', { env: { region: 'us-east-1' } })) }),
  ],
  [/`cluster` must be a cluster construct/, () => ({ cluster: 'shop' as never })],
  [
    /not a cluster name.*not an ARN/,
    (stack) => ({ ...shop, cluster: imported(stack, 'arn:aws:eks:eu-west-1:111122223333:cluster/shop') }),
  ],
  [/'shop\*' is not a cluster name/, (stack) => ({ ...shop, cluster: imported(stack, 'shop*') })],
  [/contradict/, () => ({ ...shop, wholeCluster: true })],
  [/`namespaces` is empty/, () => ({ namespaces: [] })],
  [/`namespaces` must be an array/, () => ({ namespaces: 'shop' as never })],
  [/'shop, cart', which is not a namespace.*one name to a string/, () => ({ namespaces: ['shop, cart'] })],
  [/'Shop', which is not a namespace.*lower-case/, () => ({ namespaces: ['Shop'] })],
  [/the id 'example.com'.*fromLookup/, (stack) => ({ ...shop, hostedZones: [zone(stack, 'example.com')] })],
  [/does nothing without `hostedZones`/, () => ({ ...shop, externalDnsOwnerId: 'shop' })],
  [
    /'default' does not identify a cluster/,
    (stack) => ({ ...shop, hostedZones: [zone(stack, 'Z1')], externalDnsOwnerId: 'default' }),
  ],
  [/cannot delete a Namespace/, () => ({ ...shop, alsoDelete: [{ apiVersion: 'v1', kind: 'Namespace' }] })],
  [
    /the apiVersion 'argoproj.io'/,
    () => ({ ...shop, alsoDelete: [{ apiVersion: 'argoproj.io', kind: 'Application' }] }),
  ],
  [
    /the kind 'applications'/,
    () => ({ ...shop, alsoDelete: [{ apiVersion: 'argoproj.io/v1alpha1', kind: 'applications' }] }),
  ],
  [
    /'cart', which is not drained/,
    () => ({ ...shop, alsoDelete: [{ apiVersion: 'v1', kind: 'Secret', namespace: 'cart' }] }),
  ],
  [/`timeout` is 7200 seconds/, () => ({ ...shop, timeout: Duration.hours(2) })],
  [/no way into the cluster/, () => ({ ...shop, accessEntry: false })],
  [/CONFIG_MAP, has no access entries/, (stack) => ({ cluster: v1Cluster(stack), accessEntry: true })],
  [/`vpcSubnets` needs a VPC/, () => ({ ...shop, vpcSubnets: {} })],
  [/`securityGroups` does nothing/, () => ({ ...shop, securityGroups: [] })],
  [
    /already has an EksTeardown/,
    (stack) => {
      const cluster = v2Cluster(stack);
      new EksTeardown(stack, 'First', { cluster });
      return { cluster };
    },
  ],
];

for (const [message, props] of REFUSED) {
  test(`refuses: ${message.source}`, () => {
    const app = newApp();
    const stack = newStack(app);
    const given = { cluster: imported(stack), ...props(stack, app) };
    assert.throws(() => new EksTeardown(stack, 'Teardown', given), message);
  });
}

test('a cluster renamed by an override fails synthesis', () => {
  const stack = newStack();
  const cluster = v2Cluster(stack, { clusterName: 'shop' });
  new EksTeardown(stack, 'Teardown', { cluster });
  (cluster.node.defaultChild as eks.CfnCluster).addPropertyOverride('Name', 'other');
  assert.throws(() => new Synthesized(stack), /name was changed from 'shop'/);
});
