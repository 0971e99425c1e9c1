//! Groups and exclusions, which name items by their UUIDs.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::super::project::ExcludedMarker;
use super::super::sexpr::{Node, Parsed};
use super::graphic::{points, stroke};
use crate::board::{Exclusion, Item, ItemId, Placement};
use crate::geometry::Point;

pub(super) struct References<'a> {
    pub root: Node<'a>,
    /// The node of each item.
    pub nodes: &'a [Node<'a>],
    pub items: &'a [Arc<Item>],
}

pub(super) fn uuid(node: Node<'_>) -> Option<Cow<'_, str>> {
    let mut lists = node.lists();
    Some(lists.find(|list| matches!(list.head(), "uuid" | "tstamp" | "id"))?.atoms().next()?.text())
}

/// Where KiCad says that the node's item is.
pub(super) fn anchor(node: Node, parent: &Placement) -> Parsed<Point> {
    if node.head() == "zone" {
        return Ok(points(node.need("polygon")?)?.first().copied().unwrap_or_default());
    }
    let local = match (stroke(node)?, node.find("start")) {
        (Some(stroke), _) => stroke.figure.anchor(),
        (None, Some(start)) => start.point()?,
        (None, None) => node.position()?.0,
    };
    Ok(parent.to_board(local))
}

impl References<'_> {
    /// An exclusion whose item is gone is dropped, as in KiCad.
    pub fn exclusions(&self, markers: &[ExcludedMarker]) -> Parsed<Vec<Exclusion>> {
        if markers.is_empty() {
            return Ok(Vec::new());
        }
        let mut anchors: FxHashMap<&str, Option<Point>> =
            markers.iter().flat_map(|marker| &marker.items).map(|&uuid| (uuid, None)).collect();
        let mut look_at = |node: Node, parent: &Placement| -> Parsed<()> {
            if let Some(wanted) = uuid(node).and_then(|uuid| anchors.get_mut(uuid.as_ref())) {
                *wanted = Some(anchor(node, parent)?);
            }
            Ok(())
        };
        for node in self.root.lists() {
            look_at(node, &Placement::default())?;
        }
        for (node, item) in self.nodes.iter().zip(self.items) {
            if let Item::Footprint(footprint) = &**item {
                node.lists().try_for_each(|child| look_at(child, &footprint.placement))?;
            }
        }
        let exclusion = |marker: &ExcludedMarker| {
            let anchors = marker.items.iter().map(|uuid| anchors[uuid]).collect::<Option<_>>()?;
            Some(Exclusion { kind: marker.kind, at: marker.at, anchors })
        };
        Ok(markers.iter().filter_map(exclusion).collect())
    }

    /// The items of each named group, with those of the groups inside it.
    pub fn groups(&self) -> BTreeMap<String, BTreeSet<ItemId>> {
        let items: FxHashMap<_, _> =
            self.nodes.iter().zip(0..).filter_map(|(&node, id)| Some((uuid(node)?, ItemId(id)))).collect();
        let nested: FxHashMap<_, _> =
            self.root.all("group").filter_map(|node| Some((uuid(node)?, node))).collect();
        let mut groups: BTreeMap<String, BTreeSet<ItemId>> = BTreeMap::new();
        for group in self.root.all("group") {
            let Some(name) = group.atoms().next().map(Node::text).filter(|name| !name.is_empty()) else {
                continue;
            };
            let members = groups.entry(name.into_owned()).or_default();
            let mut seen = BTreeSet::new();
            let mut pending = vec![group];
            while let Some(group) = pending.pop() {
                for member in group.find("members").into_iter().flat_map(Node::atoms).map(Node::text) {
                    members.extend(items.get(&member));
                    if seen.insert(member.clone()) {
                        pending.extend(nested.get(&member));
                    }
                }
            }
        }
        groups
    }
}
