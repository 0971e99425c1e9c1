//! The rules in a `.kicad_pro` file.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::{Value, json};

use super::{ParseError, Version};
use crate::board::{Net, NetClass, Rules, validate};
use crate::drc::ViolationType;
use crate::geometry::{Nm, mm, to_mm};
use crate::glob;

/// Each limit's key in a project, and in the `setup` of a KiCad 5 board if it has one there.
pub(super) fn limits(rules: &mut Rules) -> [(&'static str, &'static str, &mut Nm); 10] {
    [
        ("min_clearance", "clearance_min", &mut rules.min_clearance),
        ("min_track_width", "trace_min", &mut rules.min_track_width),
        ("min_via_diameter", "via_min_size", &mut rules.min_via_diameter),
        ("min_through_hole_diameter", "via_min_drill", &mut rules.min_drill),
        ("min_via_annular_width", "via_min_annulus", &mut rules.min_annular_width),
        ("min_microvia_diameter", "uvia_min_size", &mut rules.min_microvia_diameter),
        ("min_microvia_drill", "uvia_min_drill", &mut rules.min_microvia_drill),
        ("min_hole_clearance", "hole_clearance_min", &mut rules.hole_clearance),
        ("min_hole_to_hole", "hole_to_hole_min", &mut rules.hole_to_hole),
        ("min_copper_edge_clearance", "edge_clearance_min", &mut rules.edge_clearance),
    ]
}

/// Each size's key in a project, and in the `net_class` of a KiCad 5 board.
pub(super) fn sizes(class: &mut NetClass) -> [(&'static str, &'static str, &mut Nm); 4] {
    [
        ("clearance", "clearance", &mut class.clearance),
        ("track_width", "trace_width", &mut class.track_width),
        ("via_diameter", "via_dia", &mut class.via_diameter),
        ("via_drill", "via_drill", &mut class.via_drill),
    ]
}

/// What the KiCad that wrote this version assumes where a project says nothing.
pub(super) fn default_rules(version: Version) -> Rules {
    let mut rules = Rules::default();
    if version > Version::KICAD_6 {
        (rules.min_track_width, rules.min_via_diameter) = (0, 500_000);
        (rules.min_annular_width, rules.edge_clearance) = (100_000, 500_000);
        let class = &mut rules.default_class;
        (class.track_width, class.via_diameter, class.via_drill) = (200_000, 600_000, 300_000);
    }
    rules
}

pub(super) struct Project(Value);

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn fault(line: usize, cause: String) -> ParseError {
    ParseError { in_project: true, line, cause }
}

fn read_length(value: &Value, key: &str, length: &mut Nm) -> Result<(), ParseError> {
    match &value[key] {
        Value::Null => {}
        // KiCad writes a negative value for one that is not set.
        Value::Number(number) => *length = number.as_f64().filter(|&size| size >= 0.0).map_or(*length, mm),
        _ => return Err(fault(1, format!("`{key}` is not a number"))),
    }
    Ok(())
}

/// The object at this path, which is made if it is missing or something else.
fn object_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(value, |parent, key| {
        let child = &mut parent[key];
        if !child.is_object() {
            *child = json!({});
        }
        child
    })
}

impl Project {
    pub fn parse(text: Option<&str>) -> Result<Self, ParseError> {
        let text = text.unwrap_or("{}").trim_start_matches('\u{feff}');
        match serde_json::from_str(text) {
            Ok(object @ Value::Object(_)) => Ok(Self(object)),
            Ok(_) => Err(fault(1, "this is not a KiCad project, which is a JSON object".to_owned())),
            Err(error) => Err(fault(error.line(), format!("this is not a KiCad project: {error}"))),
        }
    }

    pub fn rules(&self, version: Version) -> Result<Rules, ParseError> {
        let mut rules = default_rules(version);
        let settings = &self.0["board"]["design_settings"];
        for (key, _, limit) in limits(&mut rules) {
            read_length(&settings["rules"], key, limit)?;
        }
        for kind in ViolationType::ALL {
            let stated =
                [kind.later_name(version), kind.name()].map(|name| &settings["rule_severities"][name]);
            let severity = stated.into_iter().find_map(|value| serde_json::from_value(value.clone()).ok());
            rules
                .severities
                .extend(severity.filter(|&it| it != kind.default_severity()).map(|it| (kind, it)));
        }
        rules.default_class = self.merged(&["Default"], &rules.default_class)?;
        for name in self.classes().iter().filter_map(|class| class["name"].as_str()) {
            rules.pair_gaps.extend(
                self.class(name)["diff_pair_gap"].as_f64().map(|gap| (name.to_owned(), mm(gap).max(0))),
            );
            if rules.all_classes().all(|known| known.name != name) {
                rules.classes.push(self.merged(&[name], &rules.default_class)?);
            }
        }
        validate::rules(&rules).map_err(|cause| fault(1, cause))?;
        Ok(rules)
    }

    pub fn has_exclusions(&self) -> bool {
        !list(&self.0["board"]["design_settings"]["drc_exclusions"]).is_empty()
    }

    fn classes(&self) -> &[Value] {
        list(&self.0["net_settings"]["classes"])
    }

    fn class(&self, name: &str) -> &Value {
        self.classes().iter().find(|class| class["name"] == name).unwrap_or(&Value::Null)
    }

    /// The class that takes each size from the first of `names` that has it.
    fn merged(&self, names: &[&str], fallback: &NetClass) -> Result<NetClass, ParseError> {
        let mut class = NetClass { name: names.join(","), ..*fallback };
        for name in names.iter().rev() {
            for (key, _, size) in sizes(&mut class) {
                read_length(self.class(name), key, size)?;
            }
        }
        Ok(class)
    }

    /// Puts nets into classes by the lists of KiCad 6, and by the labels and patterns of later versions.
    pub fn assign(&self, nets: &BTreeSet<Net>, rules: &mut Rules) -> Result<(), ParseError> {
        for class in self.classes() {
            let Some(name) = class["name"].as_str().filter(|&name| name != "Default") else { continue };
            let members = list(&class["nets"]).iter().filter_map(Value::as_str);
            rules.assignments.extend(members.map(|net| (net.into(), name.to_owned())));
        }
        let patterns: Vec<(&str, Option<Regex>, &str)> = list(&self.0["net_settings"]["netclass_patterns"])
            .iter()
            .filter_map(|entry| entry["pattern"].as_str().zip(entry["netclass"].as_str()))
            .map(|(pattern, class)| (pattern, Regex::new(&format!("^(?:{pattern})$")).ok(), class))
            .collect();
        for net in nets {
            let labelled = &self.0["net_settings"]["netclass_assignments"][net.name()];
            let matching = patterns.iter().filter(|(pattern, regex, _)| {
                glob::matches(pattern, net.name())
                    || regex.as_ref().is_some_and(|regex| regex.is_match(net.name()))
            });
            let labels = list(labelled).iter().chain([labelled]).filter_map(Value::as_str);
            self.assign_one(net, labels.chain(matching.map(|entry| entry.2)).collect(), rules)?;
        }
        Ok(())
    }

    fn assign_one(&self, net: &Net, mut names: Vec<&str>, rules: &mut Rules) -> Result<(), ParseError> {
        let priority = |name: &str| self.class(name)["priority"].as_i64();
        names.retain(|name| !self.class(name).is_null());
        names.sort_by_key(|name| priority(name));
        names.dedup();
        // Before classes had priorities, the first match won.
        if names.first().is_some_and(|name| priority(name).is_none()) {
            names.truncate(1);
        }
        names.retain(|&name| name != "Default");
        if !names.is_empty() {
            let class = self.merged(&names, &rules.default_class)?;
            rules.assignments.insert(net.clone(), class.name.clone());
            if !rules.classes.iter().any(|known| known.name == class.name) {
                rules.classes.push(class);
            }
        }
        Ok(())
    }

    /// This project with other rules.
    pub fn with_rules(mut self, rules: &Rules, version: Version) -> String {
        let classes: Vec<Value> =
            rules.all_classes().map(|class| self.class_entry(class, rules, version)).collect();
        object_at(&mut self.0, &["meta"])["version"] = self.0["meta"]["version"].as_u64().unwrap_or(1).into();
        let settings = object_at(&mut self.0, &["board", "design_settings"]);
        object_at(settings, &["meta"])["version"] = 2.into();
        for (key, _, limit) in limits(&mut rules.clone()) {
            object_at(settings, &["rules"])[key] = to_mm(*limit).into();
        }
        for kind in ViolationType::ALL {
            object_at(settings, &["rule_severities"])[kind.later_name(version)] = json!(rules.severity(kind));
        }
        let nets = object_at(&mut self.0, &["net_settings"]);
        nets["classes"] = classes.into();
        let format =
            nets["meta"]["version"].as_u64().unwrap_or(if version > Version::KICAD_6 { 3 } else { 2 });
        object_at(nets, &["meta"])["version"] = format.into();
        if version > Version::KICAD_6 {
            let pattern = |(net, class): (&Net, &String)| json!({ "netclass": class, "pattern": net });
            nets["netclass_patterns"] = rules.assignments.iter().map(pattern).collect();
            nets["netclass_assignments"] = Value::Null;
        }
        format!("{:#}\n", self.0)
    }

    fn class_entry(&self, class: &NetClass, rules: &Rules, version: Version) -> Value {
        let name = if *class == rules.default_class { "Default" } else { &class.name };
        let mut entry = self.class(name).clone();
        entry["name"] = name.into();
        for (key, _, size) in sizes(&mut class.clone()) {
            entry[key] = to_mm(*size).into();
        }
        if let Some(&gap) = rules.pair_gaps.get(&class.name) {
            entry["diff_pair_gap"] = to_mm(gap).into();
        }
        if version <= Version::KICAD_6 && name != "Default" {
            let members = rules.assignments.iter().filter(|(_, assigned)| **assigned == class.name);
            entry["nets"] = members.map(|(net, _)| net.name()).collect();
        }
        entry
    }
}
