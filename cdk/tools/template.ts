// Renders the table of permissions as the roles and policies of template.yaml.
import * as fs from 'node:fs';
import * as path from 'node:path';
import { stringify } from 'yaml';
import { type Feature, grants, logging, type Phase, type Statement, VPC_ATTACHMENT } from '../src/private/permissions';

export const TEMPLATE_PATH = path.join(__dirname, '../../template.yaml');

const GENERATED = /(?<=# Generated from here.*\n)[^]*(?=^ *# End of generated)/m;
const PHASES: Phase[] = ['Drain', 'Sweep'];

/** The template's condition for each feature. One pair of functions serves any stack, so the others are always on. */
const CONDITIONS: Partial<Record<Feature, string>> = {
  assume: 'AssumeRole',
  named: 'Named',
  override: 'Override',
  unnamed: 'Unnamed',
  volumes: 'Volumes',
  zones: 'Zones',
};

/** One ARN for each item of a list parameter. `Fn::Join` needs a literal delimiter, so `prefix` has wildcards. */
function arns(prefix: string, parameter: string, ...suffixes: string[]): unknown {
  const lists = suffixes.map((suffix) => ({ 'Fn::Join': [`${suffix},${prefix}`, { Ref: parameter }] }));
  const text = suffixes.map((suffix, index) => `${prefix}\${List${index}}${suffix}`).join(',');
  return {
    'Fn::Split': [',', { 'Fn::Sub': [text, Object.fromEntries(lists.map((list, index) => [`List${index}`, list]))] }],
  };
}

const LISTS: Record<string, unknown> = {
  '<stacks>': arns('arn:*:cloudformation:*:*:stack/', 'AllowedStacks', '/*', '-*/*'),
  '<zones>': arns('arn:*:route53:::hostedzone/', 'HostedZoneIds', ''),
  '<roles>': { Ref: 'KubernetesRoleArns' },
};

function grantsOf(phase: Phase) {
  return grants(phase, {
    partition: '${AWS::Partition}',
    region: '${AWS::Region}',
    account: '${AWS::AccountId}',
    clusterName: '${ClusterName}',
    vpcId: '${VpcId}',
    functionArn: `\${${phase}Function.Arn}`,
    stackArns: ['<stacks>'],
    zoneArns: ['<zones>'],
    roleArns: ['<roles>'],
  });
}

function substituted(value: unknown): unknown {
  if (typeof value === 'string') {
    const parameter = /^\$\{([\w:]+)\}$/.exec(value)?.[1];
    return parameter ? { Ref: parameter } : (LISTS[value] ?? (value.includes('${') ? { 'Fn::Sub': value } : value));
  }
  if (Array.isArray(value)) return value.length === 1 ? substituted(value[0]) : value.map(substituted);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, substituted(inner)]));
}

const document = (statements: unknown[]) => ({ Version: '2012-10-17', Statement: statements });

function role(phase: Phase): object {
  const attachment = { 'Fn::If': ['InVpc', substituted(VPC_ATTACHMENT), { Ref: 'AWS::NoValue' }] };
  const runtime = [substituted(logging(`\${${phase}Logs.Arn}`)), ...(phase === 'Drain' ? [attachment] : [])];
  return {
    Type: 'AWS::IAM::Role',
    Properties: {
      AssumeRolePolicyDocument: document([
        { Effect: 'Allow', Action: 'sts:AssumeRole', Principal: { Service: 'lambda.amazonaws.com' } },
      ]),
      Policies: [{ PolicyName: 'Runtime', PolicyDocument: document(runtime) }],
    },
  };
}

/** One policy for each set of roles and condition. */
function policies(): Record<string, object> {
  const groups = new Map<string, { phases: Phase[]; condition: string; statements: Statement[] }>();
  for (const phase of PHASES) {
    for (const grant of grantsOf(phase)) {
      const phases = PHASES.filter((it) =>
        grantsOf(it).some((other) => JSON.stringify(other) === JSON.stringify(grant)),
      );
      if (phases[0] !== phase) continue;
      const condition = grant.needs.map((feature) => CONDITIONS[feature] ?? '').join('');
      const id = `${phases.length === 1 ? phase : 'Shared'}${condition}Policy`;
      groups.set(id, { phases, condition, statements: [...(groups.get(id)?.statements ?? []), grant.statement] });
    }
  }
  return Object.fromEntries(
    [...groups].map(([id, { phases, condition, statements }]) => [
      id,
      {
        Type: 'AWS::IAM::ManagedPolicy',
        Condition: condition || undefined,
        Properties: {
          Roles: phases.map((phase) => ({ Ref: `${phase}Role` })),
          // A key cannot hold an intrinsic function, but a policy may be given as text.
          PolicyDocument: condition.endsWith('Named')
            ? { 'Fn::Sub': JSON.stringify(document(statements), null, 1) }
            : document(statements.map(substituted)),
        },
      },
    ]),
  );
}

/** template.yaml as it should be. */
export function renderTemplate(): string {
  const Resources = { DrainRole: role('Drain'), SweepRole: role('Sweep'), ...policies() };
  // CloudFormation reads YAML 1.1, where an unquoted policy version is a date, and it takes no aliases.
  const options = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0, singleQuote: true };
  const text = stringify({ Resources }, options).replace('Resources:\n', '');
  return fs.readFileSync(TEMPLATE_PATH, 'utf8').replace(GENERATED, () => text);
}
