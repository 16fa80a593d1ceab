import { CfnElement, type IResolveContext, Lazy } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/**
 * Runs `step` when the app is final but no template is written yet. What it returns fails synthesis.
 *
 * An Aspect cannot do this: one on a parent runs before those of its children, whatever its priority, and
 * `node.addDependency` becomes edges between resources only afterwards. A validation is too late for a nested stack,
 * whose template is hashed by then. In between, CDK resolves every element with `preparing` set.
 * It does so twice in an app with a nested stack, so `step` must bear repeating.
 */
export class LastStep extends CfnElement {
  private problems = ['The order of deletion was not wired, because synthesis skipped its preparation.'];

  public constructor(
    scope: Construct,
    id: string,
    private readonly step: () => string[],
  ) {
    super(scope, id);
    this.node.addValidation({ validate: () => this.problems });
  }

  /** @internal */
  public _toCloudFormation(): object {
    return Lazy.uncachedAny({
      produce: (context: IResolveContext) => {
        if (context.preparing) this.problems = this.step();
        return {};
      },
    });
  }
}
