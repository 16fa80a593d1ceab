import { RemovalPolicy, Stack } from 'aws-cdk-lib';
import * as acm from 'aws-cdk-lib/aws-certificatemanager';
import * as eks from 'aws-cdk-lib/aws-eks';
import * as iam from 'aws-cdk-lib/aws-iam';
import * as route53 from 'aws-cdk-lib/aws-route53';
import * as s3 from 'aws-cdk-lib/aws-s3';
import { Construct } from 'constructs';
import type { Platform } from './platform';

export const NAMESPACE = 'shop';

/** An Ingress whose load balancer pins a certificate, a log bucket, DNS records and the VPC. */
export class Shop extends Construct {
  public constructor(scope: Construct, id: string, { cluster, zone }: Platform, publicZoneId: string) {
    super(scope, id);
    const host = `shop.${zone.zoneName}`;
    const certificate = new acm.Certificate(this, 'Certificate', {
      domainName: host,
      validation: acm.CertificateValidation.fromDns(
        route53.HostedZone.fromHostedZoneId(this, 'PublicZone', publicZoneId),
      ),
    });

    const logs = new s3.Bucket(this, 'Logs', {
      enforceSSL: true,
      autoDeleteObjects: true,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    logs.addToResourcePolicy(
      new iam.PolicyStatement({
        principals: [new iam.ServicePrincipal('logdelivery.elasticloadbalancing.amazonaws.com')],
        actions: ['s3:PutObject'],
        resources: [logs.arnForObjects(`AWSLogs/${Stack.of(this).account}/*`)],
      }),
    );

    const metadata = { name: 'web', namespace: NAMESPACE };
    const accessLogs = `access_logs.s3.enabled=true,access_logs.s3.bucket=${logs.bucketName}`;
    const labels = { app: 'web' };
    const manifest = new eks.KubernetesManifest(this, 'Manifest', {
      cluster,
      manifest: [
        { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } },
        {
          apiVersion: 'apps/v1',
          kind: 'Deployment',
          metadata,
          spec: {
            selector: { matchLabels: labels },
            template: {
              metadata: { labels },
              spec: { containers: [{ name: 'web', image: 'public.ecr.aws/nginx/nginx:stable' }] },
            },
          },
        },
        { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 80 }] } },
        {
          apiVersion: 'networking.k8s.io/v1',
          kind: 'Ingress',
          metadata: {
            ...metadata,
            annotations: {
              'alb.ingress.kubernetes.io/target-type': 'ip',
              'alb.ingress.kubernetes.io/certificate-arn': certificate.certificateArn,
              'alb.ingress.kubernetes.io/load-balancer-attributes': accessLogs,
            },
          },
          spec: {
            ingressClassName: 'alb',
            rules: [
              {
                host,
                http: {
                  paths: [
                    { path: '/', pathType: 'Prefix', backend: { service: { name: 'web', port: { number: 80 } } } },
                  ],
                },
              },
            ],
          },
        },
      ],
    });
    manifest.node.addDependency(logs);
    if (cluster.albController) manifest.node.addDependency(cluster.albController);
  }
}
