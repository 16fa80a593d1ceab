// The statements that each way of deploying gives a function, for the properties of its custom resource.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { Stack } from 'aws-cdk-lib';
import { Role } from 'aws-cdk-lib/aws-iam';
import { HostedZone } from 'aws-cdk-lib/aws-route53';
import { type CollectionTag, parse, type ScalarTag } from 'yaml';
import { EksTeardown } from '../src';
import type { Phase } from '../src/private/permissions';
import { TEMPLATE_PATH } from '../tools/template';
import { ENV, newApp, v2Cluster } from './fixtures';
import { type Lookup, type Statement, statementsOf, type Template } from './iam';
import { Synthesized } from './synthesized';

export const VPC = 'vpc-00000000000000001';

/** The properties that decide permissions, as CloudFormation sends them. */
export interface Properties {
  readonly Namespaces?: string[];
  readonly DryRun?: string;
  readonly DeleteVolumes?: string;
  readonly OverrideDeletionProtection?: string;
  readonly HostedZoneIds?: string[];
  readonly RoleArn?: string;
}

export interface Options {
  /** Leave the cluster's name to be generated, or to the template's default. */
  readonly unnamed?: boolean;
  readonly clusterName?: string;
  readonly partition?: string;
}

export type Deployment = (phase: Phase, properties: Properties, options?: Options) => Statement[];

const isOn = (flag?: string) => flag?.toLowerCase() === 'true';

function lookupIn(values: Record<string, unknown>, { partition = 'aws', clusterName = 'shop' }: Options): Lookup {
  const known: [RegExp, unknown][] = [
    [/^AWS::Partition$/, partition],
    [/^AWS::Region$/, ENV.region],
    [/^AWS::AccountId$/, ENV.account],
    [/^AWS::StackName$/, 'shop-stack'],
    [/Function\w*\.Arn$/, `arn:${partition}:lambda:${ENV.region}:${ENV.account}:function:teardown`],
    [/Logs\w*\.Arn$/, `arn:${partition}:logs:${ENV.region}:${ENV.account}:log-group:teardown:*`],
    [/^ClusterDefaultVpc\w{8}$/, VPC],
    [/^Cluster\w{8}$/, clusterName],
  ];
  return (name) =>
    values[name] ?? known.find(([pattern]) => pattern.test(name))?.[1] ?? assert.fail(`no value for ${name}`);
}

const construct: Deployment = (phase, properties, options = {}) => {
  const stack = new Stack(newApp(), 'shop-stack');
  new EksTeardown(stack, 'Teardown', {
    cluster: v2Cluster(stack, {
      clusterName: options.unnamed ? undefined : (options.clusterName ?? 'shop'),
      kubectlProviderOptions: undefined,
    }),
    namespaces: properties.Namespaces,
    dryRun: isOn(properties.DryRun),
    deleteVolumes: isOn(properties.DeleteVolumes),
    overrideDeletionProtection: isOn(properties.OverrideDeletionProtection),
    hostedZones: properties.HostedZoneIds?.map((id, index) => HostedZone.fromHostedZoneId(stack, `Zone${index}`, id)),
    kubectlRole: properties.RoleArn === undefined ? undefined : Role.fromRoleArn(stack, 'Kubectl', properties.RoleArn),
  });
  return statementsOf({ Resources: new Synthesized(stack).resources }, phase, lookupIn({}, options));
};

const SHORT_TAGS = ['Ref', 'Condition', 'And', 'Equals', 'GetAtt', 'If', 'Join', 'Not', 'Sub'].flatMap(
  (name): (ScalarTag | CollectionTag)[] => {
    const key = name === 'Ref' || name === 'Condition' ? name : `Fn::${name}`;
    return [
      { tag: `!${name}`, resolve: (text: string) => ({ [key]: text }) },
      { tag: `!${name}`, collection: 'seq', resolve: (list) => ({ [key]: list.toJSON() as unknown }) },
    ];
  },
);

const sam: Deployment = (phase, properties, options = {}) => {
  const template = parse(fs.readFileSync(TEMPLATE_PATH, 'utf8'), { customTags: SHORT_TAGS }) as Template;
  return statementsOf(
    template,
    phase,
    lookupIn(
      {
        AllowedStacks: ['another-stack', 'shop-stack'],
        VpcId: VPC,
        ClusterName: options.unnamed ? '*' : (options.clusterName ?? 'shop'),
        SubnetIds: [''],
        KubernetesRoleArns: [properties.RoleArn ?? ''],
        HostedZoneIds: properties.HostedZoneIds?.map((id) => id.replace(/.*\//, '')) ?? [''],
        AllowDeleteVolumes: String(isOn(properties.DeleteVolumes)),
        AllowOverrideDeletionProtection: String(isOn(properties.OverrideDeletionProtection)),
      },
      options,
    ),
  );
};

function remembered(deployment: Deployment): Deployment {
  const seen = new Map<string, Statement[]>();
  return (phase, properties, options) => {
    const { Namespaces, DryRun, DeleteVolumes, OverrideDeletionProtection, HostedZoneIds, RoleArn } = properties;
    const key = JSON.stringify([
      phase,
      options,
      Namespaces,
      DryRun,
      DeleteVolumes,
      OverrideDeletionProtection,
      HostedZoneIds,
      RoleArn,
    ]);
    const statements = seen.get(key) ?? deployment(phase, properties, options);
    seen.set(key, statements);
    return statements;
  };
}

export const DEPLOYMENTS = { construct: remembered(construct), 'template.yaml': remembered(sam) };

export const EVERY_FEATURE: Properties = {
  DeleteVolumes: 'true',
  OverrideDeletionProtection: 'true',
  HostedZoneIds: ['Z1'],
  RoleArn: `arn:aws:iam::${ENV.account}:role/kubectl`,
};

export function allowedActions(statements: Statement[]): string[] {
  return [...new Set(statements.filter((it) => it.Effect === 'Allow').flatMap((it) => it.Action))].sort();
}
