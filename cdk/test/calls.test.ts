// Holds the permissions to the calls that the function really makes in the simulated scenarios.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { test } from 'node:test';
import type { Phase } from '../src/private/permissions';
import { allowedActions, DEPLOYMENTS, EVERY_FEATURE, type Options, type Properties } from './deployments';
import { allows, type Request } from './iam';

interface Call extends Request {
  readonly function: Phase;
  readonly properties: Properties;
}

function recordedCalls(): Call[] {
  const file = process.env.EKS_TEARDOWN_CALLS;
  assert.ok(
    file,
    'Record the calls with `cargo run -q --example calls > FILE`, and set EKS_TEARDOWN_CALLS to that file.',
  );
  const calls = JSON.parse(fs.readFileSync(file, 'utf8')) as Call[];
  assert.ok(calls.length > 0, `${file} has no calls`);
  // Polling repeats a call many times, and the simulator is slow. GetCallerIdentity needs no permission.
  const distinct = new Map(calls.map((call) => [JSON.stringify(call), call]));
  return [...distinct.values()].filter((call) => call.action !== 'sts:GetCallerIdentity');
}

/** Without the cluster's name, IAM cannot match this tag's key. docs/permissions.md gives that limit. */
function claimedOnlyByKey({ context = {} }: Call): boolean {
  const tags = Object.entries(context).filter(([key]) => key.startsWith('aws:ResourceTag/'));
  return (
    'aws:ResourceTag/kubernetes.io/cluster/shop' in context &&
    !tags.some(([key, value]) => value === 'shop' && !key.endsWith('/Name')) &&
    !('aws:ResourceTag/kubernetes.io/service-name' in context)
  );
}

for (const [name, deployment] of Object.entries(DEPLOYMENTS)) {
  const denied = async (calls: Call[], options: Options) => {
    const found = new Set<string>();
    for (const call of calls) {
      if (!(await allows(deployment(call.function, call.properties, options), call))) {
        found.add(`${call.function}: ${call.action} on ${call.resource} with ${JSON.stringify(call.context)}`);
      }
    }
    return [...found];
  };

  test(`${name}: every call is allowed, conditions included`, async () => {
    assert.deepEqual(await denied(recordedCalls(), {}), []);
  });

  test(`${name}: with no cluster name, every call is allowed but on what only the name's own tag claims`, async () => {
    assert.deepEqual(
      await denied(
        recordedCalls().filter((call) => !claimedOnlyByKey(call)),
        { unnamed: true },
      ),
      [],
    );
  });

  for (const phase of ['Drain', 'Sweep'] as const) {
    test(`${name}: ${phase} calls every action that it is allowed`, () => {
      const called = new Set(
        recordedCalls()
          .filter((call) => call.function === phase)
          .map((call) => call.action),
      );
      // Lambda writes the log on the function's behalf.
      const unused = allowedActions(deployment(phase, EVERY_FEATURE)).filter(
        (action) => !called.has(action) && !action.startsWith('logs:'),
      );
      assert.deepEqual(unused, []);
    });
  }
}
