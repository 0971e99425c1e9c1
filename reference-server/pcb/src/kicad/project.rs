//! The rules in a `.kicad_pro` file.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use regex_lite::Regex;
use serde_json::{Value, json};

use super::{ParseError, Version};
use crate::board::{Net, NetClass, Rules, Severity, SilkRules, ViolationType, validate};
use crate::geometry::{Nm, Point, mm, to_mm};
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

/// What KiCad 9 assumes where a project says nothing.
pub(super) fn default_rules() -> Rules {
    Rules {
        min_track_width: 0,
        min_via_diameter: 500_000,
        min_annular_width: 100_000,
        edge_clearance: 500_000,
        min_spokes: 2,
        default_class: NetClass {
            track_width: 200_000,
            via_diameter: 600_000,
            via_drill: 300_000,
            ..NetClass::default()
        },
        ..Rules::default()
    }
}

/// Each table by class, with its key in a project and in the `net_class` of a KiCad 5 board.
pub(super) fn tables(rules: &mut Rules) -> [(&'static str, &'static str, &mut BTreeMap<String, Nm>); 3] {
    [
        ("diff_pair_gap", "diff_pair_gap", &mut rules.pair_gaps),
        ("diff_pair_width", "diff_pair_width", &mut rules.pair_widths),
        ("microvia_diameter", "uvia_dia", &mut rules.microvia_diameters),
    ]
}

/// KiCad's types that are not checked. Two are warnings by default, and `creepage` needs a custom rule.
const UNCHECKED: [&str; 3] = ["copper_sliver", "connection_width", "creepage"];

/// All that a net class can state.
const CLASS_SIZES: [&str; 10] = [
    "clearance",
    "track_width",
    "via_diameter",
    "via_drill",
    "microvia_diameter",
    "microvia_drill",
    "diff_pair_width",
    "diff_pair_gap",
    "wire_width",
    "bus_width",
];

/// An entry of `drc_exclusions`, which names its items by their UUIDs.
pub(super) struct ExcludedMarker<'a> {
    pub kind: ViolationType,
    pub at: Point,
    pub items: Vec<&'a str>,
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

fn read_severities(settings: &Value, rules: &mut Rules) {
    let stated = |name: &str| serde_json::from_value(settings["rule_severities"][name].clone()).ok();
    for kind in ViolationType::ALL {
        let severity = stated(kind.kicad_name()).or_else(|| stated(kind.name()));
        if let Some(severity) = severity.filter(|&severity| severity != kind.default_severity()) {
            rules.severities.insert(kind, severity);
        }
    }
    for name in UNCHECKED {
        if let Some(severity @ (Severity::Error | Severity::Ignore)) = stated(name) {
            rules.unchecked.insert(name.to_owned(), severity);
        }
    }
    // An error that no limit and no custom rule can cause is of no account.
    let has_least_width = settings["rules"]["min_connection"].as_f64().is_some_and(|width| width > 0.0);
    rules.unchecked.retain(|name, severity| match name.as_str() {
        _ if *severity == Severity::Ignore => true,
        "connection_width" => has_least_width || rules.custom.contains(name),
        other => other != "creepage",
    });
}

/// The limits on the silkscreen, if breaking one is an error or a custom rule may be about it.
fn silk_rules(limits: &Value, rules: &Rules) -> Result<Option<SilkRules>, ParseError> {
    use ViolationType::{SilkEdgeClearance, SilkOverCopper, SilkOverlap, TextHeight, TextThickness};
    let types = [SilkOverlap, SilkOverCopper, SilkEdgeClearance, TextHeight, TextThickness];
    let is_error = types.into_iter().any(|kind| rules.severity(kind) == Severity::Error);
    let words = ["silk_", ".Silk", "text_height", "text_thickness", "physical_", "mechanical_"];
    if !is_error && !words.iter().any(|word| rules.custom.contains(word)) {
        return Ok(None);
    }
    let mut silk = SilkRules { clearance: 0, min_text_height: 800_000, min_text_thickness: 80_000 };
    read_length(limits, "min_silk_clearance", &mut silk.clearance)?;
    read_length(limits, "min_text_height", &mut silk.min_text_height)?;
    read_length(limits, "min_text_thickness", &mut silk.min_text_thickness)?;
    Ok(Some(silk))
}

/// The text is `type|x|y|uuid|uuid`, with a layer among the UUIDs for some types.
fn marker(text: &str) -> Option<ExcludedMarker<'_>> {
    let mut fields = text.split('|');
    let kind = fields.next()?.parse().ok()?;
    let mut coordinate = || fields.next()?.parse::<i32>().ok().map(Nm::from);
    let at = Point::new(coordinate()?, coordinate()?);
    let items = fields.filter(|field| field.len() == 36 && field.contains(|c| c != '0' && c != '-'));
    Some(ExcludedMarker { kind, at, items: items.collect() })
}

/// A pattern for net names, which is tried both with wildcards and as a regular expression.
struct NetPattern<'a> {
    text: &'a str,
    /// What every name that fits the expression starts with. It spares most names the slow search.
    prefix: &'a str,
    regex: OnceCell<Option<Regex>>,
}

impl<'a> NetPattern<'a> {
    fn new(text: &'a str) -> Self {
        let is_special = |character| "\\.+*?()|[{^$".contains(character);
        let mut literal = text.split(is_special).next().unwrap_or_default().chars();
        // The last character may be one that is repeated or left out.
        literal.next_back();
        let prefix = if text.contains('|') { "" } else { literal.as_str() };
        let regex = if text.contains(is_special) { OnceCell::new() } else { OnceCell::from(None) };
        Self { text, prefix, regex }
    }

    fn matches(&self, name: &str) -> bool {
        let regex = || self.regex.get_or_init(|| Regex::new(&format!("^(?:{})$", self.text)).ok()).as_ref();
        name.starts_with(self.prefix)
            && (glob::matches(self.text, name) || regex().is_some_and(|regex| regex.is_match(name)))
    }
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

    /// `custom` is the text of the `.kicad_dru` file.
    pub fn rules(&self, custom: &str) -> Result<Rules, ParseError> {
        let mut rules = Rules { custom: custom.to_owned(), ..default_rules() };
        let settings = &self.0["board"]["design_settings"];
        for (key, _, limit) in limits(&mut rules) {
            read_length(&settings["rules"], key, limit)?;
        }
        if settings["rules"]["min_copper_edge_clearance"].as_f64().is_some_and(|size| size < 0.0) {
            rules.edge_clearance = 0;
        }
        read_length(&settings["rules"], "solder_mask_to_copper_clearance", &mut rules.mask.to_copper)?;
        if let Some(count) = settings["rules"]["min_resolved_spokes"].as_u64() {
            rules.min_spokes = count.min(99) as u32;
        }
        read_severities(settings, &mut rules);
        rules.silk = silk_rules(&settings["rules"], &rules)?;
        rules.default_class = self.merged(&["Default"], &rules.default_class)?;
        for name in self.classes().iter().filter_map(|class| class["name"].as_str()) {
            for (key, _, table) in tables(&mut rules) {
                table.extend(self.class(name)[key].as_f64().map(|size| (name.to_owned(), mm(size).max(0))));
            }
            if rules.all_classes().all(|known| known.name != name) {
                rules.classes.push(self.merged(&[name], &rules.default_class)?);
            }
        }
        validate::rules(&rules).map_err(|cause| fault(1, cause))?;
        Ok(rules)
    }

    /// Drops its limits, severities and exclusions, as KiCad does for a board that has limits of its own.
    pub fn forget_design_settings(&mut self) {
        *object_at(&mut self.0, &["board", "design_settings"]) = json!({});
    }

    pub fn counts_via_heights(&self) -> bool {
        self.0["board"]["design_settings"]["rules"]["use_height_for_length_calcs"] != false
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.0["text_variables"][name].as_str()
    }

    /// Those of types that are checked.
    pub fn exclusions(&self) -> Vec<ExcludedMarker<'_>> {
        let entries = list(&self.0["board"]["design_settings"]["drc_exclusions"]);
        entries.iter().filter_map(|entry| entry.as_str().or(entry[0].as_str())).filter_map(marker).collect()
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
        let patterns: Vec<(NetPattern, &str)> = list(&self.0["net_settings"]["netclass_patterns"])
            .iter()
            .filter_map(|entry| entry["pattern"].as_str().zip(entry["netclass"].as_str()))
            .map(|(pattern, class)| (NetPattern::new(pattern), class))
            .collect();
        let labels = &self.0["net_settings"]["netclass_assignments"];
        for net in nets {
            let labelled = &labels[net.name()];
            let matching = patterns.iter().filter(|(pattern, _)| pattern.matches(net.name()));
            let labels = list(labelled).iter().chain([labelled]).filter_map(Value::as_str);
            self.assign_one(net, labels.chain(matching.map(|entry| entry.1)).collect(), rules)?;
        }
        Ok(())
    }

    fn assign_one(&self, net: &Net, mut names: Vec<&str>, rules: &mut Rules) -> Result<(), ParseError> {
        // Before classes had priorities, their order gave them one.
        let place = |name: &str| self.classes().iter().position(|class| class["name"] == name);
        names.retain(|name| place(name).is_some());
        names.sort_by_key(|name| (self.class(name)["priority"].as_i64(), place(name)));
        names.dedup();
        names.retain(|&name| name != "Default");
        if !names.is_empty() {
            let class = self.merged(&names, &rules.default_class)?;
            rules.assignments.insert(net.clone(), class.name.clone());
            let is_stated = |key: &str| names.iter().any(|name| self.class(name)[key].is_number());
            if !rules.custom.is_empty() && !CLASS_SIZES.into_iter().all(is_stated) {
                rules.inheriting_classes.insert(class.name.clone(), format!("{},Default", class.name));
            }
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
        object_at(settings, &["rules"])["min_resolved_spokes"] = rules.min_spokes.into();
        object_at(settings, &["rules"])["solder_mask_to_copper_clearance"] =
            to_mm(rules.mask.to_copper).into();
        let severities = object_at(settings, &["rule_severities"]);
        for kind in ViolationType::ALL {
            let is_renamed = version > Version::KICAD_8 || !severities[kind.kicad_name()].is_null();
            severities[if is_renamed { kind.kicad_name() } else { kind.name() }] =
                json!(rules.severity(kind));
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
        let by_class = [
            ("diff_pair_gap", &rules.pair_gaps),
            ("diff_pair_width", &rules.pair_widths),
            ("microvia_diameter", &rules.microvia_diameters),
        ];
        for (key, table) in by_class {
            if let Some(&size) = table.get(&class.name) {
                entry[key] = to_mm(size).into();
            }
        }
        if version <= Version::KICAD_6 && name != "Default" {
            let members = rules.assignments.iter().filter(|(_, assigned)| **assigned == class.name);
            entry["nets"] = members.map(|(net, _)| net.name()).collect();
        }
        entry
    }
}
