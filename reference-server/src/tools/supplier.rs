//! The supplier's API behind two tools, so that a host can allow reading without allowing orders.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::control::CallControl;
use super::tool::{OutcomeFuture, Tier, Tool, parse};
use crate::app::App;
use crate::model::Actor;
use crate::outcome::{Code, Outcome, Problems, Result};
use crate::supplier::Supplier;
use crate::text::quoted;

pub(super) fn tools() -> Vec<Tool> {
    vec![
        Tool::waits::<Request<ReadAction>>("supplier_read", Tier::SupplierRead, read)
            .about("Ask the supplier", "Actions: quote (params mpn and quantity), stock (params mpn), orders (no params)."),
        Tool::waits::<Request<WriteAction>>("supplier_do", Tier::SupplierWrite, act).about(
            "Order from the supplier",
            "Actions: place_order (params mpn and quantity). It spends money and is never retried: after a failure, list the orders before you try again.",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ReadAction {
    Quote,
    Stock,
    Orders,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum WriteAction {
    PlaceOrder,
}

#[derive(Deserialize, JsonSchema)]
struct Request<Action> {
    action: Action,
    params: Option<Params>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Params {
    /// The manufacturer's part number
    #[schemars(regex(pattern = "^[A-Za-z0-9][ -~]{0,99}$"))]
    mpn: Option<String>,
    #[schemars(range(min = 1, max = 1_000_000))]
    quantity: Option<u32>,
}

impl<Action> Request<Action> {
    /// The part number and quantity, of which the action takes exactly those named.
    fn params(self, takes: &[&str]) -> Result<(String, u32)> {
        let Params { mpn, quantity } = self.params.unwrap_or_default();
        let mut problems = Problems::default();
        for (key, given) in [("mpn", mpn.is_some()), ("quantity", quantity.is_some())] {
            let fault = if given { "takes no" } else { "needs" };
            problems.require(given == takes.contains(&key), format!("this action {fault} params.{key}"));
        }
        problems.finish().map(|()| (mpn.unwrap_or_default(), quantity.unwrap_or_default()))
    }
}

fn supplier(app: &App) -> Result<&Supplier> {
    app.supplier.as_ref().ok_or_else(|| Code::Forbidden.because("The server was started without --supplier."))
}

fn read<'a>(app: &'a Arc<App>, _: &'a Actor, arguments: Value, control: CallControl) -> OutcomeFuture<'a> {
    Box::pin(async move {
        tokio::select! {
            outcome = look_up(supplier(app)?, parse(arguments)?) => outcome,
            () = control.stopped() => Err(super::control::stopped()),
        }
    })
}

async fn look_up(supplier: &Supplier, request: Request<ReadAction>) -> Result<Outcome> {
    match request.action {
        ReadAction::Quote => {
            let (mpn, quantity) = request.params(&["mpn", "quantity"])?;
            quote(&supplier.catalogue().await?, &mpn, quantity)
        }
        ReadAction::Stock => {
            let (mpn, _) = request.params(&["mpn"])?;
            Ok(Outcome::new(format!("The stock of {}.", quoted(&mpn)), supplier.get(&["stock", &mpn]).await?))
        }
        ReadAction::Orders => {
            request.params(&[])?;
            Ok(Outcome::new("The orders so far.", supplier.get(&["orders"]).await?))
        }
    }
}

fn quote(catalogue: &Value, mpn: &str, quantity: u32) -> Result<Outcome> {
    let odd = || Code::Api.because("The supplier's catalogue does not have the expected shape.");
    let part = catalogue["parts"].as_array().ok_or_else(odd)?.iter().find(|part| part["mpn"] == mpn);
    let part =
        part.ok_or_else(|| Code::NotFound.because(format!("The supplier does not sell {}.", quoted(mpn))))?;
    let unit = part["unitPriceCents"].as_u64().ok_or_else(odd)?;
    let total = unit.checked_mul(quantity.into()).ok_or_else(odd)?;
    let data = json!({ "mpn": mpn, "quantity": quantity, "unitPriceCents": unit, "totalCents": total, "currency": catalogue["currency"] });
    Ok(Outcome::new(format!("{quantity} of {} cost {total} cents.", quoted(mpn)), data))
}

/// It ignores cancellation: an order that has left must be seen through, so that it is audited.
fn act<'a>(app: &'a Arc<App>, _: &'a Actor, arguments: Value, _: CallControl) -> OutcomeFuture<'a> {
    Box::pin(async move {
        let request: Request<WriteAction> = parse(arguments)?;
        let WriteAction::PlaceOrder = request.action;
        let (mpn, quantity) = request.params(&["mpn", "quantity"])?;
        let order = supplier(app)?.order(&json!({ "mpn": mpn, "quantity": quantity })).await?;
        Ok(Outcome::new(format!("Ordered {quantity} of {}.", quoted(&mpn)), json!({ "order": order })))
    })
}
