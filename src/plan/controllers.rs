//! The controllers that we know. Supporting another adds a row, and no branch anywhere.

use super::Kind::{self, *};

/// A tag that names a cluster.
#[derive(Clone, Copy, Debug)]
pub enum Claim {
    /// `<key>=<cluster>`
    Value(&'static str),
    /// `kubernetes.io/cluster/<cluster>=<value>`
    Key(&'static str),
}

/// What a resource must show beside the claim.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    None,
    /// A tag whose key starts with one of these.
    Tag(&'static [&'static str]),
    /// An ENI description that starts with this.
    Description(&'static str),
}

pub struct Maker {
    pub name: &'static str,
    pub claim: Claim,
    pub mark: Mark,
    pub kinds: &'static [Kind],
}

pub const CLUSTER_KEY: &str = "kubernetes.io/cluster/";
pub const LEGACY_CLUSTER_TAG: &str = "KubernetesCluster";
/// EKS puts it on the cluster security group, and on any instance that joins the cluster.
pub const EKS_CLUSTER_TAG: &str = "aws:eks:cluster-name";
pub const NODE_GROUP_CLUSTER_TAG: &str = "eks:cluster-name";
pub const CNI_DESCRIPTION: &str = "aws-K8S-";
pub const CNI_CLUSTER_TAG: &str = "cluster.k8s.amazonaws.com/name";
pub const KARPENTER_MARKS: &[&str] = &["karpenter.sh/nodepool", "karpenter.sh/provisioner-name", "karpenter.k8s.aws/"];

pub const LOAD_BALANCER_CONTROLLER: &str = "AWS Load Balancer Controller";
pub const INGRESS_CONTROLLER_V1: &str = "ALB Ingress Controller";
pub const KARPENTER: &str = "Karpenter";

const BALANCING: &[Kind] = &[LoadBalancer, TargetGroup, SecurityGroup];
const COMPUTE: &[Kind] = &[Instance, Interface, Volume, LaunchTemplate, InstanceProfile];
const TAGGED: &[Kind] = &[LoadBalancer, TargetGroup, SecurityGroup, Instance, Interface, Volume];
const AUTO_MODE_STACKS: &[&str] = &["ingress.eks.amazonaws.com/stack", "service.eks.amazonaws.com/stack"];

const fn maker(name: &'static str, claim: Claim, mark: Mark, kinds: &'static [Kind]) -> Maker {
    Maker { name, claim, mark, kinds }
}

/// The first row that matches names the evidence.
pub const MAKERS: &[Maker] = &[
    maker(LOAD_BALANCER_CONTROLLER, Claim::Value("elbv2.k8s.aws/cluster"), Mark::None, BALANCING),
    maker(INGRESS_CONTROLLER_V1, Claim::Value("ingress.k8s.aws/cluster"), Mark::None, BALANCING),
    maker(KARPENTER, Claim::Key("owned"), Mark::Tag(KARPENTER_MARKS), COMPUTE),
    maker(KARPENTER, Claim::Value("eks:eks-cluster-name"), Mark::Tag(KARPENTER_MARKS), COMPUTE),
    maker(KARPENTER, Claim::Value("karpenter.sh/managed-by"), Mark::None, COMPUTE),
    maker(KARPENTER, Claim::Value("karpenter.k8s.aws/cluster"), Mark::None, &[LaunchTemplate]),
    // Users put the cluster tag on their own target groups and volumes, so that Auto Mode may use them.
    maker("EKS Auto Mode", Claim::Value("eks:eks-cluster-name"), Mark::Tag(AUTO_MODE_STACKS), BALANCING),
    maker("EKS Auto Mode", Claim::Value("eks:eks-cluster-name"), Mark::None, &[SecurityGroup, Instance, Interface]),
    maker("EKS", Claim::Value(EKS_CLUSTER_TAG), Mark::None, &[SecurityGroup]),
    maker("EKS", Claim::Value(NODE_GROUP_CLUSTER_TAG), Mark::Tag(&["eks:nodegroup-name"]), &[Instance, SecurityGroup]),
    // The CNI also tags ENIs that it merely finds attached.
    maker("VPC CNI", Claim::Value(CNI_CLUSTER_TAG), Mark::Description(CNI_DESCRIPTION), &[Interface]),
    maker("VPC resource controller", Claim::Key("owned"), Mark::Tag(&["eks:eni:owner"]), &[Interface]),
    maker("Cilium", Claim::Value("io.cilium/cluster-name"), Mark::Tag(&["io.cilium/cilium-managed"]), &[Interface]),
    maker("EBS CSI driver", Claim::Value("ebs.csi.aws.com/cluster-name"), Mark::None, &[Volume]),
    maker("Gardener", Claim::Key("1"), Mark::Tag(&["kubernetes.io/role/"]), &[Instance, Interface, Volume]),
    maker("cloud-provider-aws or kops", Claim::Key("owned"), Mark::None, TAGGED),
    maker("cloud-provider-aws or kops", Claim::Value(LEGACY_CLUSTER_TAG), Mark::None, TAGGED),
];

/// Tags whose value names the object, or group of Ingresses, that a resource was made for.
pub const STACK_TAGS: &[(&str, &str)] = &[
    ("ingress.k8s.aws/stack", "Ingress"),
    ("ingress.eks.amazonaws.com/stack", "Ingress"),
    ("service.k8s.aws/stack", "Service"),
    ("service.eks.amazonaws.com/stack", "Service"),
    ("gateway.k8s.aws.alb/stack", "Gateway"),
    ("gateway.k8s.aws.nlb/stack", "Gateway"),
    ("kubernetes.io/service-name", "Service"),
];

/// A controller that guards AWS resources with finalizers.
pub struct Controller {
    pub name: &'static str,
    /// One that ends in `/` is followed by the name of a group of Ingresses.
    pub finalizers: &'static [&'static str],
    /// Its Lease's name and its Deployment's `app.kubernetes.io/name`. One in the EKS control plane shows neither.
    pub signs_of_life: Option<(&'static str, &'static str)>,
}

pub const CONTROLLERS: &[Controller] = &[
    Controller {
        name: LOAD_BALANCER_CONTROLLER,
        finalizers: &[
            "ingress.k8s.aws/resources",
            "group.ingress.k8s.aws/",
            "service.k8s.aws/resources",
            "elbv2.k8s.aws/resources",
            "gateway.k8s.aws/alb",
            "gateway.k8s.aws/nlb",
        ],
        signs_of_life: Some(("aws-load-balancer-controller-leader", "aws-load-balancer-controller")),
    },
    Controller {
        name: "cloud-provider-aws",
        finalizers: &["service.kubernetes.io/load-balancer-cleanup"],
        signs_of_life: None,
    },
    Controller {
        name: "EKS Auto Mode",
        finalizers: &[
            "ingress.eks.amazonaws.com/resources",
            "group.ingress.eks.amazonaws.com/",
            "service.eks.amazonaws.com/resources",
        ],
        signs_of_life: None,
    },
    Controller {
        name: KARPENTER,
        finalizers: &["karpenter.sh/termination", "karpenter.k8s.aws/termination"],
        signs_of_life: Some(("karpenter-leader-election", "karpenter")),
    },
];

pub fn controller_of(finalizer: &str) -> Option<&'static Controller> {
    let matches = |known: &&str| if known.ends_with('/') { finalizer.starts_with(known) } else { finalizer == *known };
    CONTROLLERS.iter().find(|controller| controller.finalizers.iter().any(matches))
}

/// Whether a known controller holds one of an object's finalizers.
pub fn is_guarded(finalizers: &[String]) -> bool {
    finalizers.iter().any(|finalizer| controller_of(finalizer).is_some())
}

/// The group of Ingresses that a finalizer stands for.
pub fn ingress_group(finalizer: &str) -> Option<&str> {
    let prefixes = CONTROLLERS.iter().flat_map(|controller| controller.finalizers).filter(|known| known.ends_with('/'));
    prefixes.into_iter().find_map(|prefix| finalizer.strip_prefix(prefix))
}
