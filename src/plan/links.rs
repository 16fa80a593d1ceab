//! Which objects a resource belongs to. A link says what to wait for and what to spare; it is never evidence.

use super::controllers::ingress_group;
use super::object::{Object, Role};
use super::{Id, Inventory, Resource, Subject};
use hashbrown::HashMap;
use itertools::Itertools;

#[derive(Default)]
pub struct Links<'a> {
    /// By each name that a resource may know an object by: what it was made for, a host name, or its own id.
    by_key: HashMap<String, Vec<&'a Object>>,
    resources: HashMap<Id, Vec<Subject>>,
    objects: HashMap<Id, Vec<&'a Object>>,
}

impl<'a> Links<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let mut links = Self::default();
        for object in inventory.objects.values() {
            let keys = match &object.role {
                Role::Balanced { hostnames } => {
                    let groups = object.finalizers.iter().filter_map(|finalizer| ingress_group(finalizer));
                    let groups = groups.map(|group| format!("Ingress {group}"));
                    groups.chain([object.label.to_string()]).chain(hostnames.iter().cloned()).collect()
                }
                Role::Route { gateways } => gateways.iter().map(|gateway| routes_of(gateway)).collect(),
                Role::Binding { target_group: id }
                | Role::Node { instance: Some(id), .. }
                | Role::PersistentVolume { volume: id, .. } => vec![id.to_string()],
                Role::NodeClass => vec![NODE_CLASSES.into()],
                _ => Vec::new(),
            };
            for key in keys {
                links.by_key.entry(key).or_default().push(object);
            }
        }
        links
    }

    pub fn find(&self, key: &str) -> &[&'a Object] {
        self.by_key.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn link(&mut self, resource: &Resource, objects: Vec<&'a Object>) {
        let objects = objects.into_iter().unique_by(|object| &object.uid).collect_vec();
        for object in &objects {
            self.resources.entry(object.uid.clone()).or_default().push(resource.into());
        }
        if !objects.is_empty() {
            self.objects.insert(resource.id.clone(), objects);
        }
    }

    pub fn link_by(&mut self, resource: &Resource, keys: impl IntoIterator<Item = impl AsRef<str>>) {
        let objects = keys.into_iter().flat_map(|key| self.find(key.as_ref()).to_vec()).collect();
        self.link(resource, objects);
    }

    pub fn resources_of(&self, object: &Object) -> &[Subject] {
        self.resources.get(&object.uid).map_or(&[], Vec::as_slice)
    }

    pub fn objects_of(&self, resource: &str) -> &[&'a Object] {
        self.objects.get(resource).map_or(&[], Vec::as_slice)
    }
}

pub const NODE_CLASSES: &str = "node classes";

pub fn routes_of(gateway: &str) -> String {
    format!("routes of {gateway}")
}
