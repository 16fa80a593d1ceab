import type { Duration } from 'aws-cdk-lib';
import type * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as logs from 'aws-cdk-lib/aws-logs';
import type * as route53 from 'aws-cdk-lib/aws-route53';
import type { aws_eks } from 'aws-cdk-lib/interfaces';

/** Properties of `EksTeardown`. */
export interface EksTeardownProps {
  /** The cluster: from `aws-eks` or `aws-eks-v2`, or a `CfnCluster`, made or imported. */
  readonly cluster: aws_eks.IClusterRef;

  /**
   * Drain only these namespaces, for an application stack on a cluster that lives on.
   *
   * A cluster that is imported, or made by another top-level stack, needs this or `wholeCluster`.
   *
   * @default - every namespace
   */
  readonly namespaces?: string[];

  /**
   * Deleting this stack drains all of a cluster that the stack does not own.
   *
   * It makes no difference to a cluster that this stack, or one nested with it, makes.
   *
   * @default false
   */
  readonly wholeCluster?: boolean;

  /**
   * Log what would be deleted and change nothing. The functions get no permission to delete in AWS.
   *
   * @default false
   */
  readonly dryRun?: boolean;

  /**
   * Delete the EBS volumes whose PersistentVolume has the reclaim policy `Delete`, with their claims and pods.
   *
   * @default false - volumes are listed in the log and kept
   */
  readonly deleteVolumes?: boolean;

  /**
   * Lift deletion protection from the cluster's load balancers and instances, but never from the cluster.
   *
   * @default false - a protected resource fails the stack's deletion
   */
  readonly overrideDeletionProtection?: boolean;

  /**
   * Zones to clear of this cluster's external-dns records.
   *
   * @default - no record is deleted
   */
  readonly hostedZones?: route53.IHostedZone[];

  /**
   * The `--txt-owner-id` of this cluster's external-dns. Needs `hostedZones`.
   *
   * @default - only records that point at one of the cluster's load balancers are deleted
   */
  readonly externalDnsOwnerId?: string;

  /**
   * Objects of other operators to delete and wait for. Their finalizers are never removed.
   *
   * @default - none
   */
  readonly alsoDelete?: ObjectSelector[];

  /**
   * How long CloudFormation waits for each of Drain and Sweep. One hour at most.
   *
   * @default Duration.hours(1)
   */
  readonly timeout?: Duration;

  /**
   * How long the functions' logs are kept. They outlive the stack.
   *
   * @default RetentionDays.ONE_MONTH
   */
  readonly logRetention?: logs.RetentionDays;

  /**
   * Whether Drain's own role gets an EKS access entry as cluster administrator. If not, Drain assumes `kubectlRole`.
   *
   * @default - true, unless `kubectlRole` is given, the mode is `CONFIG_MAP`, or an import has a kubectl role
   */
  readonly accessEntry?: boolean;

  /**
   * A role that administers the cluster, for Drain to assume. It is used for the Kubernetes API only.
   *
   * @default - the cluster's kubectl role, where there is no access entry
   */
  readonly kubectlRole?: iam.IRole;

  /**
   * The cluster's VPC. Needed for a `CfnCluster`; for an imported cluster it narrows the permissions.
   *
   * @default - the VPC that the cluster construct knows
   */
  readonly vpc?: ec2.IVpc;

  /**
   * Run Drain's function in these subnets. They need a route to the AWS APIs and to S3.
   *
   * @default - the kubectl handler's subnets if the endpoint is private or restricted; otherwise outside the VPC
   */
  readonly vpcSubnets?: ec2.SubnetSelection;

  /**
   * Security groups for Drain's function when it runs in the VPC. The cluster must admit them on port 443.
   *
   * @default - the kubectl handler's groups, or else the cluster security group
   */
  readonly securityGroups?: ec2.ISecurityGroup[];
}

/** Kubernetes objects of one kind. */
export interface ObjectSelector {
  /** The group and version, such as `rds.services.k8s.aws/v1alpha1`. */
  readonly apiVersion: string;

  /** The kind, such as `DBInstance`. Neither `Namespace` nor `CustomResourceDefinition`. */
  readonly kind: string;

  /**
   * Only objects in this namespace.
   *
   * @default - every namespace that is drained
   */
  readonly namespace?: string;

  /**
   * Only objects that match this label selector, written as for `kubectl --selector`.
   *
   * @default - any labels
   */
  readonly labelSelector?: string;
}
