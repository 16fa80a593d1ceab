// How much the construct adds to synthesis. Each run is a fresh process, as `cdk synth` starts one.
import { execFileSync } from 'node:child_process';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import { EksTeardown } from '../src';
import { resourcesUnder } from '../src/private/stacks';
import { newApp, newStack, v1Cluster } from '../test/fixtures';

const CASES = [
  { resources: 500, validation: true },
  { resources: 500, validation: false },
  // More than CloudFormation allows, to show how the cost grows.
  { resources: 5000, validation: false },
];
const ROUNDS = 9;

/** Processor time to build and synthesize the app, in milliseconds. */
function synthesize(resources: number, withTeardown: boolean): number {
  const start = process.cpuUsage();
  const app = newApp({ '@aws-cdk/core:stackResourceLimit': 0 });
  const stack = newStack(app);
  const cluster = v1Cluster(stack);
  if (withTeardown) new EksTeardown(stack, 'Teardown', { cluster });
  const existing = resourcesUnder(stack).filter((resource) => resource.stack === stack).length;
  // A role, its policy, a bucket and a queue. Sweep must look into half of them.
  for (let index = 1; existing + 4 * index < resources; index++) {
    const role = new iam.Role(stack, `Role${index}`, { assumedBy: new iam.ServicePrincipal('ec2.amazonaws.com') });
    new s3.Bucket(stack, `Bucket${index}`).grantRead(role);
    new sqs.Queue(stack, `Queue${index}`).grantConsumeMessages(role);
  }
  app.synth();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}

function inFreshProcess(variant: string, resources: number, validation: boolean): number {
  const env = { ...process.env, CDK_VALIDATION: String(validation) };
  const command = [...process.execArgv, __filename, variant, String(resources)];
  return Number(
    execFileSync(process.execPath, command, { env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] }),
  );
}

const median = (values: number[]) => values.sort((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;

const [variant, size] = process.argv.slice(2);
if (variant) {
  console.log(synthesize(Number(size), variant === 'with'));
} else {
  for (const { resources, validation } of CASES) {
    const rounds = Array.from({ length: ROUNDS }, () => {
      const without = inFreshProcess('without', resources, validation);
      return { without, ratio: inFreshProcess('with', resources, validation) / without };
    });
    const ratios = rounds.map((it) => it.ratio);
    console.log(
      `${resources} resources, validation ${validation ? 'on' : 'off'}: ` +
        `${median(rounds.map((it) => it.without)).toFixed(0)} ms without, ` +
        `${median(ratios).toFixed(2)} times that with ` +
        `(${Math.min(...ratios).toFixed(2)} to ${Math.max(...ratios).toFixed(2)})`,
    );
  }
}
