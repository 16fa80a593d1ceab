// Without the last statement, deleting this stack leaves the load balancer behind and fails.
import { App, Stack } from 'aws-cdk-lib';
import { EksTeardown } from 'cdk-eks-teardown';
import { CLUSTER_NAME, Platform } from './platform';
import { publicZone } from './settings';
import { Shop } from './shop';

const app = new App();
const { domain, zoneId } = publicZone(app);

const stack = new Stack(app, 'EksTeardownExample');
const platform = new Platform(stack, 'Platform', domain);
new Shop(stack, 'Shop', platform, zoneId);

new EksTeardown(stack, 'Teardown', {
  cluster: platform.cluster,
  hostedZones: [platform.zone],
  externalDnsOwnerId: CLUSTER_NAME,
});
