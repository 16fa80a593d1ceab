import { CfnOutput, CfnResource, NestedStack, type Stack } from 'aws-cdk-lib';
import { Recorder } from './references';
import { resourcesUnder, standIn } from './stacks';

/**
 * The dependencies between the resources of one template, with each nested stack as one node.
 *
 * A resource is resolved only when asked about, and once: resolving them all would repeat much of synthesis.
 */
export class Graph {
  public readonly nodes: CfnResource[] = [];
  private readonly nested = new Map<CfnResource, Stack>();
  private readonly edges = new Map<CfnResource, CfnResource[]>();
  private byLogicalId?: Map<string, CfnResource>;

  public constructor(public readonly stack: Stack) {
    for (const construct of stack.node.findAll()) {
      if (CfnResource.isCfnResource(construct) && construct.stack === stack) this.nodes.push(construct);
      if (NestedStack.isNestedStack(construct) && construct.nestedStackResource)
        this.nested.set(construct.nestedStackResource, construct);
    }
  }

  /** The resources of these types that `node` is or holds. */
  public held(node: CfnResource, types: string[]): CfnResource[] {
    const nested = this.nested.get(node);
    return (nested ? resourcesUnder(nested) : [node]).filter((resource) => types.includes(resource.cfnResourceType));
  }

  /** A test of whether a node is one of `targets` or depends on one, however indirectly. */
  public leadsTo(targets: CfnResource[]): (node: CfnResource) => boolean {
    const known = new Map(targets.map((target) => [target, true]));
    const test = (node: CfnResource): boolean => {
      if (!known.has(node)) {
        known.set(node, false); // Ends the walk if the app has a cycle of its own.
        known.set(node, this.dependenciesOf(node).some(test));
      }
      return known.get(node) === true;
    };
    return test;
  }

  /** Everything that `node` depends on, however indirectly, and itself. */
  public closure(node: CfnResource): Set<CfnResource> {
    const found = new Set([node]);
    for (const next of found) for (const dependency of this.dependenciesOf(next)) found.add(dependency);
    return found;
  }

  /** Drops each `DependsOn` of `node` that names a resource of this template and passes `test`. */
  public detach(node: CfnResource, test: (target: CfnResource) => boolean): void {
    for (const target of node.obtainDependencies()) {
      if (!CfnResource.isCfnResource(target) || target.stack !== this.stack || !test(target)) continue;
      node.removeResourceDependency(target);
      this.edges.delete(node);
    }
  }

  private dependenciesOf(node: CfnResource): CfnResource[] {
    let edges = this.edges.get(node);
    if (!edges) this.edges.set(node, (edges = this.read(node)));
    return edges;
  }

  private read(node: CfnResource): CfnResource[] {
    const recorder = new Recorder();
    const names = new Set(namesIn(recorder.run(node, node._toCloudFormation())));
    // Until CDK has wired it, a reference to another stack reads as a logical id, which may have a namesake here.
    for (const target of recorder.targets) if (target.stack !== this.stack) names.delete(logicalIdOf(target));

    for (const inner of this.nested.get(node)?.node.findAll() ?? []) {
      if (CfnResource.isCfnResource(inner) || inner instanceof CfnOutput)
        recorder.run(inner, inner._toCloudFormation());
    }
    const byLogicalId = (this.byLogicalId ??= new Map(this.nodes.map((it) => [logicalIdOf(it), it])));
    return [
      ...[...recorder.targets].map((target) => standIn(target, this.stack)),
      ...[...names].map((name) => byLogicalId.get(name)),
    ].filter((target): target is CfnResource => target !== undefined && target !== node);
  }
}

/** Logical ids written as text, which no token records: `DependsOn`, `Fn.ref`, `Fn.sub`, raw overrides. */
function namesIn(value: unknown, found: string[] = []): string[] {
  if (typeof value !== 'object' || value === null) return found;
  for (const [key, inner] of Object.entries(value) as [string, unknown][]) {
    if (key === 'DependsOn' || key === 'Ref' || key === 'Fn::GetAtt' || key === 'Fn::Sub') {
      const texts = [inner]
        .flat()
        .slice(0, key === 'DependsOn' ? undefined : 1)
        .filter((it) => typeof it === 'string');
      const pattern = key === 'Fn::Sub' ? /(?<=\$\{)\w+/g : /^\w+/g;
      found.push(...texts.flatMap((text) => text.match(pattern) ?? []));
    }
    namesIn(inner, found);
  }
  return found;
}

function logicalIdOf(resource: CfnResource): string {
  return resource.stack.resolve(resource.logicalId) as string;
}
