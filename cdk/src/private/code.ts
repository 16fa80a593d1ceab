import * as fs from 'node:fs';
import * as path from 'node:path';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { refuse } from './input';

/** Context key: a folder with `x86_64.zip` or `arm64.zip`, to deploy instead of the packaged function. */
export const FUNCTION_FOLDER = 'cdk-eks-teardown:functionFolder';

/** The built function. It travels as a zip because npm and pip do not keep a file's executable bit reliably. */
export function packagedFunction(scope: Construct): Pick<lambda.FunctionProps, 'code' | 'architecture'> {
  const folder =
    (scope.node.tryGetContext(FUNCTION_FOLDER) as string | undefined) ?? path.join(__dirname, '../../function');
  for (const architecture of [lambda.Architecture.X86_64, lambda.Architecture.ARM_64]) {
    const zip = path.join(folder, `${architecture.name}.zip`);
    if (fs.existsSync(zip)) return { code: lambda.Code.fromAsset(zip), architecture };
  }
  return refuse(
    scope,
    `${folder} has neither x86_64.zip nor arm64.zip. Install the tarball that \`npm run package\` builds in cdk/.`,
  );
}
