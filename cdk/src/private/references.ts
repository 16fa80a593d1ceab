import {
  CfnResource,
  DefaultTokenResolver,
  type IPostProcessor,
  type IResolvable,
  type IResolveContext,
  Reference,
  Tokenization,
} from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** The resources that a value refers to. */
export function referencesIn(scope: IConstruct, value: unknown): CfnResource[] {
  const recorder = new Recorder();
  recorder.run(scope, value);
  return [...recorder.targets];
}

/** A resource as its template will have it, overrides included. */
export function definitionOf(resource: CfnResource): { Properties?: unknown } {
  const { Resources } = new Recorder().run(resource, resource._toCloudFormation()) as {
    Resources: Record<string, object>;
  };
  return Object.values(Resources)[0] ?? {};
}

/** Resolves tokens and notes the resources that they refer to, in whichever stack. */
export class Recorder extends DefaultTokenResolver {
  public readonly targets = new Set<CfnResource>();

  public constructor() {
    super({
      join: (left: unknown, right: unknown) => {
        if (left === undefined || right === undefined) return left ?? right;
        return typeof left === 'string' && typeof right === 'string'
          ? left + right
          : { 'Fn::Join': ['', [left, right]] };
      },
    });
  }

  public run(scope: IConstruct, value: unknown): unknown {
    return Tokenization.resolve(value, { scope, resolver: this, preparing: true });
  }

  public override resolveToken(token: IResolvable, context: IResolveContext, postProcessor: IPostProcessor): unknown {
    if (Reference.isReference(token) && CfnResource.isCfnResource(token.target)) this.targets.add(token.target);
    return super.resolveToken(token, context, postProcessor);
  }
}
