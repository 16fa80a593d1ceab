import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import { App, Stack } from 'aws-cdk-lib';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as eksV2 from 'aws-cdk-lib/aws-eks-v2';
import { LayerVersion } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { FUNCTION_FOLDER } from '../src/private/code';

// CDK's own template linter takes seconds for each app. The examples go through it, and through cfn-lint.
process.env.CDK_VALIDATION ??= 'false';

export const ENV = { account: '111122223333', region: 'eu-west-1' };

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'cdk-eks-teardown-'));
process.on('exit', () => fs.rmSync(scratch, { recursive: true }));

/** A folder that stands in for the built function. Synthesis only hashes the zip. */
export function functionFolder(...zips: string[]): string {
  const folder = fs.mkdtempSync(path.join(scratch, 'function-'));
  for (const zip of zips) fs.writeFileSync(path.join(folder, zip), '');
  return folder;
}

export function newApp(context: Record<string, unknown> = {}): App {
  return new App({
    outdir: fs.mkdtempSync(path.join(scratch, 'out-')),
    analyticsReporting: true,
    context: { [FUNCTION_FOLDER]: functionFolder('x86_64.zip'), 'aws:cdk:disable-asset-staging': true, ...context },
  });
}

export function newStack(app = newApp(), name = 'shop-stack'): Stack {
  return new Stack(app, name, { env: ENV });
}

function layers(scope: Construct, id: string) {
  const layer = LayerVersion.fromLayerVersionArn(
    scope,
    `${id}Layer`,
    'arn:aws:lambda:eu-west-1:111122223333:layer:kubectl:1',
  );
  return { kubectlLayer: layer, awscliLayer: layer };
}

export function v1Cluster(scope: Construct, props: Partial<eks.ClusterProps> = {}, id = 'Cluster'): eks.Cluster {
  return new eks.Cluster(scope, id, { version: eks.KubernetesVersion.V1_34, ...layers(scope, id), ...props });
}

export function v2Cluster(scope: Construct, props: Partial<eksV2.ClusterProps> = {}, id = 'Cluster'): eksV2.Cluster {
  return new eksV2.Cluster(scope, id, {
    version: eksV2.KubernetesVersion.V1_34,
    kubectlProviderOptions: layers(scope, id),
    defaultCapacityType: eksV2.DefaultCapacityType.NODEGROUP,
    ...props,
  });
}

type Shared = Pick<eks.ClusterProps, 'vpc' | 'clusterName'>;

/** Both EKS modules, each with a load balancer controller and a node group. */
export const MODULES: Record<string, (scope: Construct, props?: Shared) => eks.Cluster | eksV2.Cluster> = {
  'aws-eks': (scope, props) =>
    v1Cluster(scope, { albController: { version: eks.AlbControllerVersion.V3_2_2 }, ...props }),
  'aws-eks-v2': (scope, props) =>
    v2Cluster(scope, { albController: { version: eksV2.AlbControllerVersion.V3_2_2 }, ...props }),
};
