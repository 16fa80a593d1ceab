import { Annotations, type CfnResource, Stack, Token } from 'aws-cdk-lib';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { type Cluster, describeCluster } from './private/cluster';
import { Drain } from './private/drain';
import { checkProps, refuse } from './private/input';
import { LastStep } from './private/last-step';
import { rootOf } from './private/stacks';
import { Sweep } from './private/sweep';
import type { EksTeardownProps } from './props';

/**
 * Removes what a cluster's controllers made in AWS when the stack is deleted, so that the deletion succeeds.
 *
 * It adds two custom resources and orders the stack around them. Drain is deleted first, while the controllers
 * still run. Sweep is deleted after the cluster and before the network. Neither acts unless the whole stack is going.
 */
export class EksTeardown extends Construct {
  /** The function behind Drain. */
  public readonly drainFunction: lambda.IFunction;

  /** The function behind Sweep. There is none with `namespaces`, or for a cluster that the stack does not own. */
  public readonly sweepFunction?: lambda.IFunction;

  public constructor(scope: Construct, id: string, props: EksTeardownProps) {
    super(scope, id);
    checkProps(this, props);
    const cluster = describeCluster(this, props);
    this.checkReach(cluster, props);

    const stack = Stack.of(this);
    const root = rootOf(stack);
    const drain = new Drain(...this.placeIn(root, 'Drain'), { ...props, cluster });
    this.drainFunction = drain.handler.function;

    if (cluster.owned && props.namespaces === undefined) {
      if (Sweep.of(cluster.owned)) {
        refuse(this, 'this cluster already has an EksTeardown for all of it. Keep one, or give this one `namespaces`.');
      }
      const vpcId = cluster.vpcId ?? refuse(this, "the cluster's VPC is not known. Pass it as `vpc`.");
      const sweep = new Sweep(...this.placeIn(cluster.owned.stack, 'Sweep'), {
        ...props,
        cluster,
        resource: cluster.owned,
        vpcId,
        drain,
      });
      this.sweepFunction = sweep.handler.function;
    } else if (cluster.owned) {
      this.warnUnlessSwept(cluster.owned);
    }
    if (cluster.vpcId === undefined && !props.dryRun) {
      Annotations.of(this).addWarningV2(
        'cdk-eks-teardown:unknownVpc',
        "The cluster's VPC is not known, so Drain's permissions on security groups and network interfaces cover " +
          'every VPC of the Region. Pass `vpc` to narrow them.',
      );
    }
  }

  private checkReach(cluster: Cluster, props: EksTeardownProps): void {
    if (!cluster.owned && props.namespaces === undefined && !props.wholeCluster) {
      refuse(
        this,
        `cluster ${props.cluster.node.path} is imported or belongs to another stack, so it outlives this one. Set ` +
          "`namespaces: ['my-app']` to drain only this stack's namespaces, or `wholeCluster: true` to drain all of it.",
      );
    }
    for (const key of ['account', 'region'] as const) {
      const [ours, theirs] = [Stack.of(this)[key], props.cluster.env[key]];
      if (!Token.isUnresolved(ours) && !Token.isUnresolved(theirs) && ours !== theirs) {
        refuse(
          this,
          `the cluster is in ${key} ${theirs} and this stack in ${ours}. Use a stack in the cluster's ${key}.`,
        );
      }
    }
  }

  /** Decided at synthesis, since the EksTeardown for the whole cluster may come later. */
  private warnUnlessSwept(cluster: CfnResource): void {
    new LastStep(this, 'Swept', () => {
      if (!Sweep.of(cluster)) {
        Annotations.of(this).addWarningV2(
          'cdk-eks-teardown:noSweep',
          'This stack deletes the cluster, but `namespaces` cleans up only after those namespaces. ' +
            'Leave it out to clean up after all of the cluster.',
        );
      }
      return [];
    });
  }

  /** The scope and id of a part that must live in `stack`. They decide logical ids, so they must never change. */
  private placeIn(stack: Stack, part: string): [Construct, string] {
    if (stack === Stack.of(this)) return [this, part];
    const path = this.node.scopes.slice(rootOf(stack).node.scopes.length).map((scope) => scope.node.id);
    return [stack, [...path, part].join('--')];
  }
}
