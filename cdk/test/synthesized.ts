// Reads the written templates as CloudFormation would, sharing no code with the construct's own graph.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import * as path from 'node:path';
import { CfnResource, type Stack, Stage } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

export const DRAIN = 'Custom::EksDrain';
export const SWEEP = 'Custom::EksSweep';

const COMPUTE =
  /^((AWS::EKS::|Custom::AWSCDK-EKS-)(Cluster|Nodegroup|FargateProfile)|AWS::AutoScaling::AutoScalingGroup)$/;
const PINNED = new RegExp(
  '^(AWS::EC2::(VPC|VPCCidrBlock|Subnet|RouteTable|Route|SubnetRouteTableAssociation|' +
    '(EgressOnly)?InternetGateway|VPCGatewayAttachment|NatGateway|EIP|SecurityGroup|VPCEndpoint)|AWS::IAM::Role|' +
    'AWS::CertificateManager::Certificate|AWS::Route53::HostedZone|AWS::WAFv2::WebACL|' +
    'AWS::S3::Bucket(Policy)?|Custom::S3AutoDeleteObjects)$',
);

export interface Resource {
  Type: string;
  Properties: Record<string, unknown>;
  DependsOn?: string | string[];
  DeletionPolicy?: string;
}

export class Synthesized {
  public readonly resources: Record<string, Resource>;
  private readonly closures = new Map<string, Set<string>>();

  public constructor(public readonly stack: Stack) {
    const { directory } = (Stage.of(stack) ?? assert.fail('no app')).synth();
    const template = JSON.parse(fs.readFileSync(path.join(directory, stack.templateFile), 'utf8')) as {
      Resources: Record<string, Resource>;
    };
    this.resources = template.Resources;
  }

  public ids(type: string | RegExp): string[] {
    const matches = ({ Type }: Resource) => (typeof type === 'string' ? Type === type : type.test(Type));
    return Object.entries(this.resources)
      .filter(([, resource]) => matches(resource))
      .map(([id]) => id);
  }

  /** The logical id of the one resource of this type. */
  public only(type: string | RegExp): string {
    const [id, ...others] = this.ids(type);
    assert.ok(id !== undefined && others.length === 0, `expected one ${String(type)} in ${this.stack.node.path}`);
    return id;
  }

  public idOf(construct: IConstruct | undefined): string {
    const resource = CfnResource.isCfnResource(construct) ? construct : construct?.node.defaultChild;
    assert.ok(resource, 'no such construct');
    return CfnResource.isCfnResource(resource)
      ? (this.stack.resolve(resource.logicalId) as string)
      : this.idOf(resource);
  }

  public get(id: string): Resource {
    return this.resources[id] ?? assert.fail(`no resource ${id}`);
  }

  public properties(type: string): Record<string, unknown> {
    return this.get(this.only(type)).Properties;
  }

  /** Everything that CloudFormation deletes only after `id`. Fails on a cycle. */
  public after(id: string, trail: string[] = []): Set<string> {
    assert.ok(!trail.includes(id), `cycle: ${[...trail, id].join(' -> ')}`);
    const known = this.closures.get(id);
    if (known) return known;
    const named = [...JSON.stringify(this.get(id)).matchAll(/(?:"Ref":"|"Fn::GetAtt":\[?"|\$\{)(\w+)/g)].map(
      (match) => match[1] ?? '',
    );
    const direct = [...named.filter((name) => name in this.resources), ...[this.get(id).DependsOn ?? []].flat()];
    const closure = new Set(direct.flatMap((next) => [next, ...this.after(next, [...trail, id])]));
    this.closures.set(id, closure);
    return closure;
  }

  /** Asserts that each is deleted before the next. */
  public assertDeletedInOrder(...steps: (string | IConstruct | undefined)[]): void {
    const ids = steps.map((step) => (typeof step === 'string' ? step : this.idOf(step)));
    ids.reduce((first, second) => {
      assert.ok(this.after(first).has(second), `${first} should be deleted before ${second}`);
      return second;
    });
  }

  /** Asserts that there is no cycle and that the rules of order hold, with exactly this many Drains and Sweeps. */
  public assertOrdered(count: { drains: number; sweeps: number }): this {
    const [all, drains, sweeps, compute] = [this.ids(/./), this.ids(DRAIN), this.ids(SWEEP), this.ids(COMPUTE)];
    assert.deepEqual({ drains: drains.length, sweeps: sweeps.length }, count);
    for (const id of all)
      assert.deepEqual(
        drains.filter((drain) => this.after(id).has(drain)),
        [],
        `${id} depends on a Drain`,
      );

    const rest = all.filter((id) => ![DRAIN, 'AWS::CDK::Metadata'].includes(this.get(id).Type));
    for (const drain of drains)
      assert.deepEqual(
        rest.filter((id) => !this.after(drain).has(id)),
        [],
        `not held back by ${drain}`,
      );
    if (sweeps.length === 0) return this;

    assert.deepEqual(
      compute.filter((id) => !sweeps.some((sweep) => this.after(id).has(sweep))),
      [],
      'not deleted before a Sweep',
    );
    const free = this.ids(PINNED).filter((id) => ![...compute, ...sweeps].some((late) => this.after(id).has(late)));
    for (const sweep of sweeps) {
      const policy = this.ids('AWS::IAM::Policy').filter((id) => id.startsWith(`${sweep.slice(0, -8)}HandlerPolicy`));
      assert.equal(policy.length, 1);
      assert.deepEqual(
        [...free, ...policy].filter((id) => !this.after(sweep).has(id)),
        [],
        `not held back by ${sweep}`,
      );
    }
    return this;
  }
}

/** The ids of this construct's warnings anywhere under `scope`. */
export function warnings(scope: IConstruct): string[] {
  Stage.of(scope)?.synth();
  return scope.node
    .findAll()
    .flatMap((construct) => construct.node.metadata)
    .filter((entry) => entry.type === 'aws:cdk:warning')
    .flatMap((entry) => /\[ack: cdk-eks-teardown:(\w+)\]/.exec(String(entry.data))?.[1] ?? []);
}
