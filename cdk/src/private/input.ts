import { Token } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import type { EksTeardownProps, ObjectSelector } from '../props';

const NAMESPACE = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const API_VERSION = /^([a-z0-9][-a-z0-9.]*\/[a-z][-a-z0-9]*|v1)$/;
const KIND = /^[A-Z][A-Za-z0-9]*$/;
const CLUSTER_NAME = /^[0-9A-Za-z][-\w]{0,99}$/;
const ZONE_ID = /^[A-Z0-9]+$/;

/** Stops synthesis, naming the construct at fault. */
export function refuse(scope: IConstruct, message: string): never {
  throw new Error(`${scope.node.path}: ${message}`);
}

/** An imported cluster throws on reading an attribute that it was not given. */
export function ifKnown<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Refuses at synthesis what the function would refuse at deployment. Tokens are left to the function. */
export function checkProps(scope: IConstruct, props: EksTeardownProps): void {
  const { namespaces, externalDnsOwnerId: owner, timeout } = props;
  // JavaScript callers have no compiler to tell them these two.
  if ((props.cluster as Partial<typeof props.cluster> | undefined)?.clusterRef === undefined) {
    refuse(scope, '`cluster` must be a cluster construct. For a name, use Cluster.fromClusterAttributes().');
  }
  for (const key of ['namespaces', 'hostedZones', 'alsoDelete'] as const) {
    if (props[key] !== undefined && !Array.isArray(props[key])) refuse(scope, `\`${key}\` must be an array.`);
  }

  if (namespaces && props.wholeCluster)
    refuse(scope, '`namespaces` and `wholeCluster` contradict each other. Set one.');
  if (namespaces?.length === 0) refuse(scope, '`namespaces` is empty. List at least one, or leave it out.');
  const drained = Token.isUnresolved(namespaces) ? undefined : namespaces;
  for (const namespace of drained ?? []) checkNamespace(scope, 'namespaces', namespace);
  for (const selector of props.alsoDelete ?? []) checkSelector(scope, selector, drained);

  if (owner !== undefined && !props.hostedZones?.length) {
    refuse(
      scope,
      '`externalDnsOwnerId` does nothing without `hostedZones`. List the zones that external-dns writes to.',
    );
  }
  if (owner !== undefined && ['', 'default'].includes(owner.trim())) {
    refuse(
      scope,
      `\`externalDnsOwnerId\` '${owner}' does not identify a cluster. ` +
        `Give external-dns its own --txt-owner-id, or leave this out.`,
    );
  }
  if (timeout && !timeout.isUnresolved()) {
    const seconds = timeout.toSeconds({ integral: false });
    if (!Number.isInteger(seconds) || seconds < 1 || seconds > 3600) {
      refuse(scope, `\`timeout\` is ${seconds} seconds. CloudFormation allows whole seconds from 1 to 3600.`);
    }
  }
}

/** The name goes into IAM patterns, where `*` or `${...}` would widen them. */
export function checkClusterName(scope: IConstruct, name: string): void {
  if (malformed(name, CLUSTER_NAME)) {
    refuse(scope, `'${name}' is not a cluster name. Give the bare name (letters, digits, - and _), not an ARN.`);
  }
}

/** The bare ids of the listed zones, each once. */
export function zoneIds(scope: IConstruct, props: Pick<EksTeardownProps, 'hostedZones'>): string[] {
  const ids = (props.hostedZones ?? []).map((zone) =>
    zone.hostedZoneId.trim().replace(/^(arn:[^/]*:|\/)?hostedzone\//, ''),
  );
  const bad = ids.find((id) => malformed(id, ZONE_ID));
  if (bad !== undefined) {
    refuse(
      scope,
      `\`hostedZones\` has the id '${bad}'. ` +
        `An id looks like Z0123456789ABC; for a domain name, use HostedZone.fromLookup().`,
    );
  }
  return [...new Set(ids)];
}

function checkNamespace(scope: IConstruct, prop: string, namespace: string): void {
  if (malformed(namespace, NAMESPACE)) {
    refuse(
      scope,
      `\`${prop}\` has '${namespace}', which is not a namespace. ` +
        `Use lower-case letters, digits and -, one name to a string.`,
    );
  }
}

function checkSelector(scope: IConstruct, { apiVersion, kind, namespace }: ObjectSelector, drained?: string[]): void {
  if (malformed(apiVersion, API_VERSION)) {
    refuse(
      scope,
      `\`alsoDelete\` has the apiVersion '${apiVersion}'. Write it as in a manifest, such as argoproj.io/v1alpha1.`,
    );
  }
  if (malformed(kind, KIND)) {
    refuse(scope, `\`alsoDelete\` has the kind '${kind}'. Write it as in a manifest, such as DBInstance.`);
  }
  if (kind === 'Namespace' || kind === 'CustomResourceDefinition') {
    refuse(
      scope,
      `\`alsoDelete\` cannot delete a ${kind}, which takes everything in it along. List the kinds of its objects.`,
    );
  }
  if (namespace === undefined) return;
  checkNamespace(scope, 'alsoDelete', namespace);
  if (drained && ![namespace, ...drained].some((name) => Token.isUnresolved(name)) && !drained.includes(namespace)) {
    refuse(scope, `\`alsoDelete\` names the namespace '${namespace}', which is not drained. Add it to \`namespaces\`.`);
  }
}

function malformed(value: unknown, pattern: RegExp): boolean {
  return typeof value !== 'string' || (!Token.isUnresolved(value) && !pattern.test(value));
}
