//! The kinds that Drain watches, and which of them this cluster serves.

use super::Cluster;
use super::reduce::{self, Reduce};
use crate::failure::{Failure, unless_gone};
use crate::plan::AlsoDelete;
use crate::plan::controllers::CONTROLLERS;
use futures::future::try_join_all;
use itertools::Itertools;
use kube::core::{ApiResource, Expression, GroupVersionKind, Selector};
use kube::discovery::{self, ApiGroup, Scope};
use kube::runtime::watcher;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Its objects are deleted, and new ones are refused.
    Fenced,
    Deleted,
    Read,
}

/// Kinds that stand or fall together. Load balancers can be drained without the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Essential,
    Karpenter,
    Volumes,
}

#[derive(Clone)]
pub struct Watched {
    pub part: Part,
    pub api: Arc<ApiResource>,
    pub reduce: Reduce,
    pub usage: Use,
    pub filter: watcher::Config,
    pub also_delete: Option<AlsoDelete>,
}

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const KARPENTER: &str = "karpenter.sh";

/// A group, a kind, and how to read it.
const BALANCING_KINDS: &[(&str, &str, Reduce)] = &[
    (GATEWAY_API, "Gateway", reduce::gateway),
    (GATEWAY_API, "HTTPRoute", reduce::route),
    (GATEWAY_API, "GRPCRoute", reduce::route),
    (GATEWAY_API, "TLSRoute", reduce::route),
    (GATEWAY_API, "TCPRoute", reduce::route),
    (GATEWAY_API, "UDPRoute", reduce::route),
    ("elbv2.k8s.aws", "TargetGroupBinding", reduce::binding),
    ("eks.amazonaws.com", "TargetGroupBinding", reduce::binding),
];
const KARPENTER_KINDS: &[(&str, &str, Reduce)] = &[
    (KARPENTER, "NodePool", reduce::node_pool),
    (KARPENTER, "Provisioner", reduce::node_pool),
    (KARPENTER, "NodeClaim", reduce::node_claim),
    ("karpenter.k8s.aws", "EC2NodeClass", reduce::node_class),
];

fn watched(api: ApiResource, reduce: Reduce, usage: Use) -> Watched {
    let part = match &*api.kind {
        _ if api.group.starts_with("karpenter.") => Part::Karpenter,
        "Node" | "APIService" | "EndpointSlice" => Part::Karpenter,
        "PersistentVolume" | "PersistentVolumeClaim" | "Pod" => Part::Volumes,
        _ => Part::Essential,
    };
    Watched {
        part,
        api: api.into(),
        reduce,
        usage,
        filter: watcher::Config::default().page_size(500),
        also_delete: None,
    }
}

fn built_in(group: &str, kind: &str, reduce: Reduce, usage: Use) -> Watched {
    watched(ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind)), reduce, usage)
}

impl Cluster {
    pub(super) async fn kinds(&self) -> Result<Vec<Watched>, Failure> {
        let whole_cluster = self.options.namespaces.is_empty();
        let custom = BALANCING_KINDS.iter().chain(KARPENTER_KINDS.iter().filter(|_| whole_cluster)).collect_vec();
        let also = &self.options.also_delete;
        let groups = self.groups(custom.iter().map(|row| row.0).chain(also.iter().map(|it| it.group.as_str()))).await?;
        let find = |group: &str, kind: &str| {
            let resources = groups.iter().find(|it| it.name() == group)?.resources_by_stability();
            resources.into_iter().find(|(api, _)| api.kind.eq_ignore_ascii_case(kind))
        };

        let mut kinds = vec![
            built_in("", "Service", reduce::service, Use::Fenced),
            built_in("networking.k8s.io", "Ingress", reduce::ingress, Use::Fenced),
            built_in("", "PersistentVolume", reduce::persistent_volume, Use::Read),
        ];
        kinds.extend(
            custom.iter().filter_map(|(group, kind, reduce)| Some(watched(find(group, kind)?.0, *reduce, Use::Fenced))),
        );
        if kinds.iter().any(|kind| kind.api.group == KARPENTER) {
            kinds.push(built_in("", "Node", reduce::node, Use::Deleted));
            kinds.push(built_in("apiregistration.k8s.io", "APIService", reduce::api_service, Use::Deleted));
            kinds.push(built_in("discovery.k8s.io", "EndpointSlice", reduce::backends, Use::Read));
        }
        if self.options.delete_volumes {
            kinds.push(built_in("", "PersistentVolumeClaim", reduce::claim, Use::Fenced));
            kinds.push(built_in("", "Pod", reduce::pod, Use::Deleted));
        }
        for wanted in also {
            let Some((api, capabilities)) = find(&wanted.group, &wanted.kind) else {
                tracing::warn!(
                    "AlsoDelete names {} of {:?}, which this cluster does not serve",
                    wanted.kind,
                    wanted.group
                );
                continue;
            };
            if capabilities.scope == Scope::Cluster && !whole_cluster {
                tracing::warn!("AlsoDelete names {}, which lies in no namespace and so stays", wanted.kind);
                continue;
            }
            let mut kind = watched(api, reduce::extra, Use::Fenced);
            kind.filter = kind.filter.labels_from(&wanted.selector);
            kinds.push(Watched { part: Part::Essential, also_delete: Some(wanted.clone()), ..kind });
        }
        kinds.extend(signs_of_life());
        Ok(kinds)
    }

    /// Asks only for the groups that are needed, so a dead aggregated API stops nothing.
    pub(super) async fn groups(&self, wanted: impl Iterator<Item = &str>) -> Result<Vec<ApiGroup>, Failure> {
        let served = self.patiently("list API groups", || self.client.list_api_groups()).await?.groups;
        let wanted = wanted.unique().filter(|name| name.is_empty() || served.iter().any(|group| group.name == *name));
        let groups = try_join_all(wanted.map(async |name| {
            unless_gone(self.patiently(&format!("discover {name}"), || discovery::group(&self.client, name)).await)
        }));
        Ok(groups.await?.into_iter().flatten().collect())
    }
}

fn signs_of_life() -> Vec<Watched> {
    let (leases, apps): (Vec<_>, Vec<_>) = CONTROLLERS.iter().filter_map(|controller| controller.signs_of_life).unzip();
    let leases = leases.into_iter().map(|name| {
        let mut kind = built_in("coordination.k8s.io", "Lease", reduce::lease, Use::Read);
        kind.filter = kind.filter.fields(&format!("metadata.name={name}"));
        kind
    });
    let mut deployments = built_in("apps", "Deployment", reduce::deployment, Use::Read);
    let names = Expression::In(reduce::APP_LABEL.into(), apps.into_iter().map(String::from).collect());
    deployments.filter = deployments.filter.labels_from(&Selector::from(names));
    leases.chain([deployments]).collect()
}
