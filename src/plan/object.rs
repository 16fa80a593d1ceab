//! A Kubernetes object, reduced to what the planner needs.

use super::Id;
use jiff::Timestamp;
use kube::core::ApiResource;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Object {
    pub uid: Id,
    pub api: Arc<ApiResource>,
    pub namespace: Option<String>,
    pub name: String,
    /// Its kind and its [`Self::path`], such as `Service default/web`.
    pub label: Id,
    pub finalizers: Vec<String>,
    /// Set once it has been deleted. For a pod, it is the end of its grace period.
    pub deletion: Option<Timestamp>,
    pub role: Role,
    /// `AlsoDelete` selects it, whatever else it is.
    pub selected: bool,
}

impl Object {
    /// `<namespace>/<name>`, or the name alone.
    pub fn path(&self) -> &str {
        self.label.split_once(' ').map_or(&self.name, |(_, path)| path)
    }

    pub fn may_use_a_load_balancer(&self) -> bool {
        self.deletion.is_none()
            && matches!(self.role, Role::Balanced { .. } | Role::Route { .. } | Role::Binding { .. })
    }
}

/// Other objects are named by their [`Object::path`].
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// An Ingress, a Gateway, or a Service that may have a load balancer.
    Balanced {
        hostnames: Vec<String>,
    },
    Route {
        gateways: Vec<String>,
    },
    Binding {
        target_group: Id,
    },
    NodePool,
    /// A NodeClaim, or a Node that Karpenter made.
    Node {
        instance: Option<Id>,
        node_name: Option<String>,
        pool: Option<String>,
    },
    NodeClass,
    /// An aggregated API.
    ApiService {
        service: String,
    },
    /// The nodes that a Service's pods run on.
    Backends {
        service: String,
        nodes: Vec<String>,
    },
    /// `claim` is the namespace and UID of the claim that it is, or was, bound to.
    PersistentVolume {
        volume: Id,
        reclaims: bool,
        claim: Option<(String, Id)>,
    },
    Claim,
    Pod {
        claims: Vec<String>,
    },
    /// Of a kind that only `AlsoDelete` makes us look at.
    Extra,
    /// A controller's Lease, or its Deployment while that has a ready replica.
    SignOfLife {
        controller: &'static str,
        until: Timestamp,
    },
}
