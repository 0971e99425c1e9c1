//! KiCad boards, design-rule checking and routing, in integer nanometres.
