// Turns a template into the policies that IAM would hold, and asks a policy simulator about them.
import assert from 'node:assert/strict';
import { runSimulation } from '@cloud-copilot/iam-simulate';
import type { Phase } from '../src/private/permissions';
import { ENV } from './fixtures';
import type { Resource } from './synthesized';

export interface Request {
  readonly action: string;
  readonly resource: string;
  readonly context?: Record<string, string | string[]>;
}

export interface Statement {
  readonly Effect: string;
  readonly Action: string | string[];
  readonly Resource: string | string[];
}

export interface Template {
  readonly Conditions?: Record<string, unknown>;
  readonly Resources: Record<string, Resource & { Condition?: string }>;
}

/** The value of a `Ref` (by name) or `Fn::GetAtt` (by `name.attribute`). */
export type Lookup = (name: string) => unknown;

/** Every statement on the role of this phase's function. */
export function statementsOf(template: Template, phase: Phase, lookup: Lookup): Statement[] {
  const valueOf = (value: unknown) => evaluate(value, template, lookup);
  const isRole = (id: string) => new RegExp(`${phase}(Handler)?Role`).test(id);
  const documents = Object.entries(template.Resources).flatMap(([id, { Type, Properties, Condition }]) => {
    if (Condition !== undefined && !valueOf({ Condition })) return [];
    if (Type === 'AWS::IAM::Role' && isRole(id))
      return (Properties.Policies as Resource['Properties'][]).map((it) => it.PolicyDocument);
    return isRole(JSON.stringify(Properties.Roles ?? [])) ? [Properties.PolicyDocument] : [];
  });
  return documents
    .map(valueOf)
    .flatMap((it) => ((typeof it === 'string' ? JSON.parse(it) : it) as { Statement: Statement[] }).Statement);
}

export async function allows(statements: Statement[], { action, resource, context = {} }: Request): Promise<boolean> {
  // The simulator validates a whole policy on every run, so it is handed only the statements about this action.
  const Statement = statements.filter((it) => [it.Action].flat().includes(action));
  if (Statement.length === 0) return false;
  const response = await runSimulation(
    {
      identityPolicies: [{ name: 'function', policy: { Version: '2012-10-17', Statement } }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      // To assume a role, it must also trust the caller.
      resourcePolicy:
        action === 'sts:AssumeRole'
          ? {
              Version: '2012-10-17',
              Statement: [{ Effect: 'Allow', Action: action, Principal: { AWS: `arn:aws:iam::${ENV.account}:root` } }],
            }
          : undefined,
      request: {
        action,
        principal: `arn:aws:iam::${ENV.account}:role/function`,
        resource: { resource, accountId: ENV.account },
        contextVariables: context,
      },
    },
    {},
  );
  if (response.resultType === 'error') assert.fail(`${action} on ${resource}: ${JSON.stringify(response.errors)}`);
  return response.overallResult === 'Allowed';
}

function evaluate(value: unknown, template: Template, lookup: Lookup): unknown {
  const next = (inner: unknown) => evaluate(inner, template, lookup);
  if (Array.isArray(value)) return value.map(next).filter((item) => item !== undefined);
  if (typeof value !== 'object' || value === null) return value;

  const entries = Object.entries(value) as [string, unknown][];
  const [name, raw] = entries.length === 1 && entries[0] ? entries[0] : ['', undefined];
  const [first, second, third] = [raw].flat();
  switch (name) {
    case 'Ref':
      return raw === 'AWS::NoValue' ? undefined : lookup(raw as string);
    case 'Fn::GetAtt':
      return lookup([raw].flat().join('.'));
    case 'Condition':
      return next(template.Conditions?.[raw as string]);
    case 'Fn::If':
      return next(next({ Condition: first }) ? second : third);
    case 'Fn::Equals':
      return next(first) === next(second);
    case 'Fn::Not':
      return !next(first);
    case 'Fn::And':
      return next(first) && next(second);
    case 'Fn::Join':
      return (next(second) as string[]).join(first as string);
    case 'Fn::Split':
      return (next(second) as string).split(first as string);
    case 'Fn::Sub': {
      const variables = (next(second) ?? {}) as Record<string, string>;
      return (first as string).replace(/\$\{([^}]+)\}/g, (_, key: string) => variables[key] ?? (lookup(key) as string));
    }
    default:
      return Object.fromEntries(entries.map(([key, inner]) => [key, next(inner)]));
  }
}
