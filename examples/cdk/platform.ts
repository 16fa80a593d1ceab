import { KubectlV34Layer } from '@aws-cdk/lambda-layer-kubectl-v34';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as route53 from 'aws-cdk-lib/aws-route53';
import { Construct } from 'constructs';

export const CLUSTER_NAME = 'eks-teardown-example';

/** A cluster with the AWS Load Balancer Controller, and external-dns writing to a private zone. */
export class Platform extends Construct {
  public readonly cluster: eks.Cluster;
  public readonly zone: route53.IHostedZone;

  public constructor(scope: Construct, id: string, domain: string) {
    super(scope, id);
    const vpc = new ec2.Vpc(this, 'Vpc', { maxAzs: 2, natGateways: 1 });
    this.zone = new route53.PrivateHostedZone(this, 'Zone', { vpc, zoneName: `internal.${domain}` });

    this.cluster = new eks.Cluster(this, 'Cluster', {
      clusterName: CLUSTER_NAME,
      vpc,
      version: eks.KubernetesVersion.V1_34,
      kubectlLayer: new KubectlV34Layer(this, 'Kubectl'),
      albController: { version: eks.AlbControllerVersion.V3_2_2 },
      defaultCapacity: 0,
    });
    this.cluster.addNodegroupCapacity('Nodes', {
      amiType: eks.NodegroupAmiType.AL2023_X86_64_STANDARD,
      instanceTypes: [new ec2.InstanceType('t3.medium')],
    });

    const account = this.cluster.addServiceAccount('ExternalDns', { name: 'external-dns', namespace: 'kube-system' });
    account.addToPrincipalPolicy(new iam.PolicyStatement({ actions: ['route53:ListHostedZones'], resources: ['*'] }));
    account.addToPrincipalPolicy(
      new iam.PolicyStatement({
        actions: ['route53:ChangeResourceRecordSets', 'route53:ListResourceRecordSets', 'route53:ListTagsForResources'],
        resources: [this.zone.hostedZoneArn],
      }),
    );
    const chart = this.cluster.addHelmChart('ExternalDns', {
      repository: 'https://kubernetes-sigs.github.io/external-dns/',
      chart: 'external-dns',
      version: '1.19.0',
      namespace: 'kube-system',
      values: {
        serviceAccount: { create: false, name: account.serviceAccountName },
        extraArgs: [`--zone-id-filter=${this.zone.hostedZoneId}`],
        txtOwnerId: CLUSTER_NAME,
        // It never deletes a record, and a zone that has records cannot be deleted.
        policy: 'upsert-only',
      },
    });
    chart.node.addDependency(account);
    // The controller's webhook refuses new Services until it runs.
    if (this.cluster.albController) chart.node.addDependency(this.cluster.albController);
  }
}
