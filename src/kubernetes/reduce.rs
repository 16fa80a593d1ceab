//! Reads from each kind of object the little that the planner needs. `None` means that it is of no interest.

use crate::plan::controllers::{CONTROLLERS, is_guarded};
use crate::plan::object::Role;
use crate::plan::{Id, dns};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

pub type Reduce = fn(&DynamicObject) -> Option<Role>;

pub const APP_LABEL: &str = "app.kubernetes.io/name";

fn text<'a>(object: &'a DynamicObject, path: &str) -> Option<&'a str> {
    object.data.pointer(path)?.as_str()
}

fn items<'a>(object: &'a DynamicObject, path: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.data.pointer(path).and_then(Value::as_array).into_iter().flatten()
}

fn balanced(object: &DynamicObject, path: &str, field: &str) -> Option<Role> {
    Some(Role::Balanced { hostnames: items(object, path).filter_map(|it| it[field].as_str()).map(dns::host).collect() })
}

/// The path of an object that this one names in its own namespace, unless it gives another.
fn neighbour(object: &DynamicObject, namespace: Option<&str>, name: &str) -> String {
    format!("{}/{name}", namespace.or(object.metadata.namespace.as_deref()).unwrap_or_default())
}

/// The last part of `aws:///<zone>/<id>`.
fn aws_id(provider_id: &str) -> Option<Id> {
    provider_id.rsplit('/').next().filter(|id| !id.is_empty()).map(Id::from)
}

pub fn ingress(object: &DynamicObject) -> Option<Role> {
    balanced(object, "/status/loadBalancer/ingress", "hostname")
}

pub fn service(object: &DynamicObject) -> Option<Role> {
    ingress(object).filter(|_| text(object, "/spec/type") == Some("LoadBalancer") || is_guarded(object.finalizers()))
}

pub fn gateway(object: &DynamicObject) -> Option<Role> {
    balanced(object, "/status/addresses", "value")
}

/// A mesh's route has a Service as its parent.
pub fn route(object: &DynamicObject) -> Option<Role> {
    let parents =
        items(object, "/spec/parentRefs").filter(|it| it["kind"].as_str().is_none_or(|kind| kind == "Gateway"));
    let gateways: Vec<_> =
        parents.filter_map(|it| Some(neighbour(object, it["namespace"].as_str(), it["name"].as_str()?))).collect();
    (!gateways.is_empty()).then_some(Role::Route { gateways })
}

pub fn binding(object: &DynamicObject) -> Option<Role> {
    Some(Role::Binding { target_group: text(object, "/spec/targetGroupARN").unwrap_or_default().into() })
}

/// Auto Mode uses Karpenter's kinds with a class of its own. Its nodes are left to EKS.
fn is_auto_mode(object: &DynamicObject, class: &str) -> bool {
    text(object, &format!("{class}/group")) == Some("eks.amazonaws.com")
}

pub fn node_pool(object: &DynamicObject) -> Option<Role> {
    (!is_auto_mode(object, "/spec/template/spec/nodeClassRef")).then_some(Role::NodePool)
}

fn pool_of(object: &DynamicObject) -> Option<String> {
    let owner = object.owner_references().iter().find(|owner| owner.kind == "NodePool").map(|owner| &owner.name);
    owner.or_else(|| object.labels().get("karpenter.sh/nodepool")).cloned()
}

pub fn node_claim(object: &DynamicObject) -> Option<Role> {
    (!is_auto_mode(object, "/spec/nodeClassRef")).then(|| Role::Node {
        instance: text(object, "/status/providerID").and_then(aws_id),
        node_name: text(object, "/status/nodeName").map(Into::into),
        pool: pool_of(object),
    })
}

pub fn node(object: &DynamicObject) -> Option<Role> {
    let auto_mode = object.labels().get("eks.amazonaws.com/compute-type").is_some_and(|kind| kind == "auto");
    (is_guarded(object.finalizers()) && !auto_mode).then(|| Role::Node {
        instance: text(object, "/spec/providerID").and_then(aws_id),
        node_name: object.metadata.name.clone(),
        pool: pool_of(object),
    })
}

pub fn node_class(_: &DynamicObject) -> Option<Role> {
    Some(Role::NodeClass)
}

pub fn api_service(object: &DynamicObject) -> Option<Role> {
    let service = neighbour(object, text(object, "/spec/service/namespace"), text(object, "/spec/service/name")?);
    Some(Role::ApiService { service })
}

pub fn backends(object: &DynamicObject) -> Option<Role> {
    let service = neighbour(object, None, object.labels().get("kubernetes.io/service-name")?);
    // An endpoint on no node, such as EKS's own, survives them all.
    let nodes = items(object, "/endpoints").map(|it| it["nodeName"].as_str().unwrap_or_default().into()).collect();
    Some(Role::Backends { service, nodes })
}

pub fn persistent_volume(object: &DynamicObject) -> Option<Role> {
    let handle = text(object, "/spec/csi/volumeHandle").or_else(|| text(object, "/spec/awsElasticBlockStore/volumeID"));
    let claim = text(object, "/spec/claimRef/namespace").zip(text(object, "/spec/claimRef/uid"));
    Some(Role::PersistentVolume {
        volume: aws_id(handle?)?,
        reclaims: text(object, "/spec/persistentVolumeReclaimPolicy") == Some("Delete"),
        claim: claim.map(|(namespace, uid)| (namespace.into(), uid.into())),
    })
}

pub fn claim(_: &DynamicObject) -> Option<Role> {
    Some(Role::Claim)
}

pub fn pod(object: &DynamicObject) -> Option<Role> {
    let claims = items(object, "/spec/volumes").filter_map(|volume| match volume.get("ephemeral") {
        Some(_) => Some(format!("{}-{}", object.name_any(), volume["name"].as_str()?)),
        None => volume["persistentVolumeClaim"]["claimName"].as_str().map(String::from),
    });
    let claims: Vec<_> = claims.map(|name| neighbour(object, None, &name)).collect();
    (!claims.is_empty()).then_some(Role::Pod { claims })
}

pub fn extra(_: &DynamicObject) -> Option<Role> {
    Some(Role::Extra)
}

/// A Lease outlives its holder.
pub fn lease(object: &DynamicObject) -> Option<Role> {
    let name = object.metadata.name.as_deref()?;
    let controller = CONTROLLERS.iter().find(|it| it.signs_of_life.is_some_and(|(lease, _)| lease == name))?.name;
    let renewed: Timestamp = text(object, "/spec/renewTime")?.parse().ok()?;
    let seconds = object.data["spec"]["leaseDurationSeconds"].as_i64().unwrap_or(15);
    Some(Role::SignOfLife { controller, until: renewed.checked_add(SignedDuration::from_secs(seconds)).ok()? })
}

pub fn deployment(object: &DynamicObject) -> Option<Role> {
    let name = object.labels().get(APP_LABEL)?;
    let controller = CONTROLLERS.iter().find(|it| it.signs_of_life.is_some_and(|(_, app)| app == name))?.name;
    let ready = object.data["status"]["readyReplicas"].as_u64()? > 0;
    ready.then_some(Role::SignOfLife { controller, until: Timestamp::MAX })
}
