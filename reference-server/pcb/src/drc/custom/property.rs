//! The properties of items that conditions can read, under KiCad's names.

use super::super::object::{Object, Origin};
use crate::board::{Footprint, Item, Layers, Net, Pad, PadForm, Rules, Surface, Via};
use crate::geometry::Nm;

#[derive(Clone, Copy, Debug)]
pub(super) enum Value<'a> {
    /// The item has no such property. It is neither equal nor unequal to anything.
    Undefined,
    /// An override that is not set.
    Null,
    Number(f64),
    Text(&'a str),
    Layer(Surface),
    /// One name, or several with commas between them.
    Class(&'a str),
    Classes(&'a [String]),
    Net(&'a Net),
}

impl From<bool> for Value<'_> {
    fn from(truth: bool) -> Self {
        Self::Number(truth.into())
    }
}

impl From<Nm> for Value<'_> {
    fn from(length: Nm) -> Self {
        Self::Number(length as f64)
    }
}

impl From<Option<Nm>> for Value<'_> {
    fn from(length: Option<Nm>) -> Self {
        length.map_or(Self::Null, Self::from)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Property(for<'a> fn(&'a Object, &'a Rules) -> Option<Value<'a>>);

fn via(object: &Object) -> Option<&Via> {
    if let Item::Via(via) = &*object.item { Some(via) } else { None }
}

/// The footprint that the object stands for, and not the one that it is in.
fn footprint(object: &Object) -> Option<&Footprint> {
    if let Origin::Footprint(footprint) = object.origin() { Some(footprint) } else { None }
}

/// Every graphic has a net, if only the empty one.
pub(super) fn net(object: &Object) -> Option<&Net> {
    if let Origin::Graphic(graphic) = object.origin() { Some(&graphic.net) } else { object.net_name() }
}

fn attribute<'a>(object: &Object, name: &str) -> Option<Value<'a>> {
    Some(footprint(object)?.has_attribute(name).into())
}

impl Property {
    pub fn read<'a>(self, object: &'a Object, rules: &'a Rules) -> Value<'a> {
        self.0(object, rules).unwrap_or(Value::Undefined)
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        Self::of_any(&name).or_else(|| Self::of_pads(&name)).or_else(|| Self::of_others(&name))
    }

    fn of_any(name: &str) -> Option<Self> {
        Some(Self(match name {
            "type" => |it, _| Some(type_name(it).into()),
            "layer" => |it, _| match it.origin() {
                Origin::Pad(_) | Origin::Via(_) => None,
                _ => Some(Value::Layer(it.surface())),
            },
            "net" => |it, _| Some(Value::Number(net(it).map(|_| it.net)?.into())),
            "netname" => |it, _| Some(Value::Net(net(it)?)),
            "netclass" | "net_class" => |it, rules| Some(Value::Class(rules.class_names(net(it)?))),
            "position_x" => |it, _| Some(it.anchor().x.into()),
            "position_y" => |it, _| Some(it.anchor().y.into()),
            "parent" => |it, _| {
                let has_parent = it.footprint().is_some() && footprint(it).is_none();
                Some(Value::Number(if has_parent { it.id.0.into() } else { -1.0 }))
            },
            "orientation" => |it, _| {
                let own = it.pad().map(|pad| pad.angle).or(footprint(it).map(|_| 0.0))?;
                Some(Value::Number((it.placement().angle + own).rem_euclid(360.0)))
            },
            "width" => |it, _| match it.origin() {
                Origin::Track(track) => Some(track.width.into()),
                _ => None,
            },
            "line_width" => |it, _| match it.origin() {
                Origin::Graphic(graphic) => Some(graphic.stroke.width.into()),
                _ => None,
            },
            "start_x" => |it, _| Some(it.track_ends()?[0].x.into()),
            "start_y" => |it, _| Some(it.track_ends()?[0].y.into()),
            "end_x" => |it, _| Some(it.track_ends()?[1].x.into()),
            "end_y" => |it, _| Some(it.track_ends()?[1].y.into()),
            _ => return None,
        }))
    }

    fn of_pads(name: &str) -> Option<Self> {
        Some(Self(match name {
            "pad_type" => |it, _| Some(pad_type(it.pad()?).into()),
            "pad_shape" => |it, _| Some(pad_shape(it.pad()?).into()),
            "pad_number" => |it, _| Some(it.pad()?.number.as_str().into()),
            "pin_name" => |it, _| Some(it.pad()?.details.pin_name.as_str().into()),
            "pin_type" => |it, _| Some(it.pad()?.details.pin_type.as_str().into()),
            "fabrication_property" => |it, _| Some(fabrication_property(it.pad()?).into()),
            "size_x" => |it, _| Some(it.pad()?.land.size.x.into()),
            "size_y" => |it, _| Some(it.pad()?.land.size.y.into()),
            "hole_size_x" => |it, _| Some(it.pad()?.drill.map_or(0, |drill| drill.size.x).into()),
            "hole_size_y" => |it, _| Some(it.pad()?.drill.map_or(0, |drill| drill.size.y).into()),
            "pad_to_die_length" => |it, _| Some(it.pad()?.details.die_length.into()),
            "clearance_override" => |it, _| Some(it.pad()?.overrides.clearance.into()),
            "soldermask_margin_override" => |it, _| Some(it.pad()?.overrides.mask_margin.into()),
            "thermal_relief_gap" => |it, _| {
                it.zone()
                    .map(|zone| zone.thermal_gap.into())
                    .or_else(|| Some(it.pad()?.overrides.thermal_gap.into()))
            },
            _ => return None,
        }))
    }

    fn of_others(name: &str) -> Option<Self> {
        Some(Self(match name {
            "diameter" => |it, _| Some(via(it)?.diameter.into()),
            "hole" => |it, _| Some(via(it)?.drill.into()),
            "via_type" => |it, _| Some(via_type(via(it)?).into()),
            "layer_top" => |it, _| Some(Value::Layer(Surface::Copper(via(it)?.layers().iter().next()?))),
            "layer_bottom" => |it, _| Some(Value::Layer(Surface::Copper(via(it)?.layers().iter().last()?))),
            "name" => |it, _| match it.origin() {
                Origin::Keepout(keepout) => Some(keepout.name.as_str().into()),
                _ => Some(it.zone()?.name.as_str().into()),
            },
            "priority" => |it, _| Some(Value::Number(it.zone()?.priority.into())),
            "clearance" => |it, _| Some(it.zone()?.clearance.into()),
            "minimum_width" => |it, _| Some(it.zone()?.min_width.into()),
            "reference" => |it, _| Some(footprint(it)?.reference.as_str().into()),
            "value" => |it, _| Some(footprint(it)?.value.as_str().into()),
            "library_link" => |it, _| Some(footprint(it)?.name.as_str().into()),
            "componentclass" | "component_class" => {
                |it, _| Some(Value::Classes(&footprint(it)?.details.classes))
            }
            "do_not_populate" => |it, _| attribute(it, "dnp"),
            "not_in_schematic" => |it, _| attribute(it, "board_only"),
            "exclude_from_position_files" => |it, _| attribute(it, "exclude_from_pos_files"),
            "exclude_from_bill_of_materials" => |it, _| attribute(it, "exclude_from_bom"),
            "exempt_from_courtyard_requirement" => |it, _| attribute(it, "allow_missing_courtyard"),
            _ => return None,
        }))
    }
}

fn type_name(object: &Object) -> &'static str {
    match object.origin() {
        Origin::Track(_) => "Track",
        Origin::Via(_) => "Via",
        Origin::Pad(_) => "Pad",
        Origin::Zone(_) | Origin::Keepout(_) => "Zone",
        Origin::Graphic(_) => "Graphic",
        Origin::Text(_) => "Text",
        Origin::Footprint(_) => "Footprint",
    }
}

pub(super) fn via_type(via: &Via) -> &'static str {
    match via.layers() {
        _ if via.micro => "Micro",
        Layers::ALL => "Through",
        _ => "Blind/buried",
    }
}

fn pad_type(pad: &Pad) -> &'static str {
    match pad.drill {
        Some(drill) if drill.plated => "Through-hole",
        Some(_) => "NPTH, mechanical",
        None if pad.details.edge_connector => "Edge connector",
        None => "SMD",
    }
}

fn pad_shape(pad: &Pad) -> &'static str {
    match pad.land.form {
        PadForm::Circle => "Circle",
        PadForm::Oval => "Oval",
        PadForm::Rect => "Rectangle",
        PadForm::RoundRect { .. } => "Rounded rectangle",
        PadForm::Chamfered { .. } => "Chamfered rectangle",
        PadForm::Trapezoid { .. } => "Trapezoid",
        PadForm::Custom { .. } => "Custom",
    }
}

fn fabrication_property(pad: &Pad) -> &'static str {
    match pad.details.property.as_str() {
        _ if pad.castellated => "Castellated pad",
        "pad_prop_bga" => "BGA pad",
        "pad_prop_fiducial_glob" => "Fiducial, global to board",
        "pad_prop_fiducial_loc" => "Fiducial, local to footprint",
        "pad_prop_testpoint" => "Test point pad",
        "pad_prop_heatsink" => "Heatsink pad",
        "pad_prop_mechanical" => "Mechanical pad",
        _ => "None",
    }
}
