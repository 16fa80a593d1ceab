//! What a resource's own tags say: who claims it, and what forbids its deletion.

use super::controllers::{CLUSTER_KEY, Claim, LEGACY_CLUSTER_TAG, MAKERS, Maker, Mark, STACK_TAGS};
use super::{Detail, Evidence, Kind, Policy, Resource, Veto};

pub const KEEP_TAG: &str = "eks-teardown/keep";
pub const SCALING_GROUP_TAG: &str = "aws:autoscaling:groupName";

/// A tag's value is anyone's text, so only what passes this goes into a suggested command. kops's names have dots.
pub fn is_cluster_name(text: &str) -> bool {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    text.len() <= 100 && text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.chars().all(allowed)
}

/// Every cluster that claims the resource, with the row that says so.
pub fn claims(resource: &Resource) -> impl Iterator<Item = (&str, &'static Maker)> {
    let makers = MAKERS.iter().filter(|maker| !resource.tags.is_empty() && maker.kinds.contains(&resource.kind()));
    makers.filter(|maker| has_mark(resource, maker.mark)).flat_map(move |maker| {
        let clusters = resource.tags.iter().filter_map(move |(key, value)| match maker.claim {
            Claim::Key(wanted) => key.strip_prefix(CLUSTER_KEY).filter(|_| value == wanted),
            Claim::Value(wanted) => (key == wanted && !is_superseded(resource, key, value)).then_some(value.as_str()),
        });
        clusters.map(move |cluster| (cluster, maker))
    })
}

/// The older tag counts only where the newer one does not speak of that cluster.
fn is_superseded(resource: &Resource, key: &str, cluster: &str) -> bool {
    key == LEGACY_CLUSTER_TAG && resource.tags.contains_key(&format!("{CLUSTER_KEY}{cluster}"))
}

pub fn has_mark(resource: &Resource, mark: Mark) -> bool {
    match (mark, &resource.detail) {
        (Mark::None, _) => true,
        (Mark::Tag(starts), _) => resource.tags.keys().any(|key| starts.iter().any(|start| key.starts_with(start))),
        (Mark::Description(start), Detail::Interface(interface)) => interface.description.starts_with(start),
        (Mark::Description(_), _) => false,
    }
}

/// The cluster's claim, if the resource also lies where the cluster does.
pub fn evidence(resource: &Resource, policy: &Policy) -> Option<Evidence> {
    let (cluster, maker) = claims(resource).find(|(cluster, _)| *cluster == policy.cluster)?;
    let place = match resource.kind() {
        Kind::Volume | Kind::LaunchTemplate => policy.region.as_str(),
        // IAM is global, and a namesake may run in another Region.
        Kind::InstanceProfile => resource.tag("topology.kubernetes.io/region").filter(|at| *at == policy.region)?,
        _ => resource.vpc.as_deref().filter(|vpc| *vpc == policy.vpc)?,
    };
    let tag = match maker.claim {
        Claim::Key(value) => format!("{CLUSTER_KEY}{cluster}={value}"),
        Claim::Value(key) => format!("{key}={cluster}"),
    };
    Some(Evidence::Tag { maker: maker.name, tag, place: place.into() })
}

/// The vetoes that hold even where a controller may know the cluster by another name.
pub fn marked_veto(resource: &Resource, cluster: &str) -> Option<Veto> {
    resource.tags.iter().find_map(|(key, value)| match key.strip_prefix(CLUSTER_KEY) {
        Some(_) if value.trim().eq_ignore_ascii_case("shared") => Some(Veto::Shared { tag: key.clone() }),
        Some(other) if other != cluster && value == "owned" => Some(Veto::OtherCluster { cluster: other.into() }),
        _ if key.starts_with("aws:cloudformation:") => {
            Some(Veto::Stack { stack: resource.tag("aws:cloudformation:stack-name").unwrap_or(value).into() })
        }
        _ if key == SCALING_GROUP_TAG => Some(Veto::ScalingGroup { group: value.clone() }),
        _ if key.trim().eq_ignore_ascii_case(KEEP_TAG) && !value.trim().eq_ignore_ascii_case("false") => {
            Some(Veto::KeepTag)
        }
        _ => None,
    })
}

pub fn veto(resource: &Resource, cluster: &str) -> Option<Veto> {
    marked_veto(resource, cluster)
        .or_else(|| other_cluster(resource, cluster).map(|other| Veto::OtherCluster { cluster: other.into() }))
}

pub fn other_cluster<'a>(resource: &'a Resource, cluster: &str) -> Option<&'a str> {
    claims(resource).map(|(claimant, _)| claimant).find(|claimant| *claimant != cluster)
}

/// What the resource was made for: `<Kind> <namespace>/<name>`, or `Ingress <group>`. It names no cluster.
pub fn made_for(resource: &Resource) -> Option<String> {
    // The v1 controller's own service-name tag has no namespace, so this pair comes first.
    if let Some((namespace, name)) =
        resource.tag("kubernetes.io/namespace").zip(resource.tag("kubernetes.io/ingress-name"))
    {
        return Some(format!("Ingress {namespace}/{name}"));
    }
    STACK_TAGS.iter().find_map(|(key, kind)| Some(format!("{kind} {}", resource.tag(key)?)))
}
