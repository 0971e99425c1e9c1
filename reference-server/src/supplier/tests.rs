use wiremock::matchers::{bearer_token, method, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::*;

struct Setup {
    upstream: MockServer,
    supplier: Supplier,
    _folder: tempfile::TempDir,
}

/// An upstream that gives these replies in order, and 200 from then on.
async fn answering(replies: impl IntoIterator<Item = ResponseTemplate>) -> Setup {
    let upstream = MockServer::start().await;
    let folder = tempfile::tempdir().unwrap();
    for reply in replies {
        Mock::given(bearer_token("key")).respond_with(reply).up_to_n_times(1).mount(&upstream).await;
    }
    let success = ResponseTemplate::new(200).set_body_json(json!({ "fine": true }));
    Mock::given(bearer_token("key")).respond_with(success).mount(&upstream).await;
    let key_file = folder.path().join("key");
    files::write_private(&key_file, "\u{feff}key\r\n").unwrap();
    let supplier = Supplier::new(&upstream.uri(), Some(key_file), Defects::default()).unwrap();
    Setup { upstream, supplier, _folder: folder }
}

impl Setup {
    async fn requests(&self) -> usize {
        self.upstream.received_requests().await.unwrap().len()
    }
}

fn status_at_once(status: u16) -> ResponseTemplate {
    ResponseTemplate::new(status).insert_header("Retry-After", "0")
}

#[tokio::test]
async fn a_get_is_retried_three_times_and_no_more() {
    let setup = answering([429, 502, 503].map(status_at_once)).await;
    assert_eq!(setup.supplier.get(&["orders"]).await.unwrap()["fine"], true);

    let setup = answering([504, 503, 502, 429].map(status_at_once)).await;
    assert_eq!(setup.supplier.get(&["orders"]).await.unwrap_err().code, Code::RateLimit);
    assert_eq!(setup.requests().await, 4);
}

#[tokio::test]
async fn retry_after_is_waited_for_unless_it_is_too_long() {
    let setup = answering([ResponseTemplate::new(429).insert_header("Retry-After", "1")]).await;
    let start = Instant::now();
    setup.supplier.get(&["orders"]).await.unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1));

    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    let setup = answering([ResponseTemplate::new(429).insert_header("Retry-After", tomorrow)]).await;
    assert_eq!(setup.supplier.get(&["orders"]).await.unwrap_err().code, Code::RateLimit);
    assert_eq!(setup.requests().await, 1);
}

#[tokio::test]
async fn an_order_is_sent_once_and_each_failure_has_its_code() {
    let cases = [
        (401, Code::Auth),
        (402, Code::Payment),
        (404, Code::NotFound),
        (429, Code::RateLimit),
        (504, Code::Timeout),
        (503, Code::Api),
        (200, Code::Api),
    ];
    for (status, code) in cases {
        let setup = answering([status_at_once(status).set_body_string("<html>")]).await;
        assert_eq!(setup.supplier.order(&json!({})).await.unwrap_err().code, code, "{status}");
        assert_eq!(setup.requests().await, 1);
    }
}

#[tokio::test]
async fn a_silent_supplier_is_a_timeout() {
    let mut setup = answering([ResponseTemplate::new(200).set_delay(Duration::from_secs(60))]).await;
    setup.supplier.timeout = Duration::from_millis(50);
    let refusal = setup.supplier.order(&json!({})).await.unwrap_err();
    assert_eq!(refusal.code, Code::Timeout);
    assert!(refusal.message.contains("may still have been placed"));
}

#[tokio::test]
async fn the_catalogue_is_fetched_again_only_after_five_minutes() {
    let setup = answering([]).await;
    for (pause, requests) in [(0, 1), (200, 1), (101, 2)] {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(pause)).await;
        tokio::time::resume();
        setup.supplier.catalogue().await.unwrap();
        assert_eq!(setup.requests().await, requests);
    }
}

#[tokio::test]
async fn a_part_number_stays_one_segment_of_the_path() {
    let setup = answering([]).await;
    let exact = Mock::given(method("GET")).and(path("/stock/a%2Fb%3Fc"));
    let reply = ResponseTemplate::new(200).set_body_json(json!({ "inStock": 1 }));
    exact.respond_with(reply).with_priority(1).mount(&setup.upstream).await;
    assert_eq!(setup.supplier.get(&["stock", "a/b?c"]).await.unwrap()["inStock"], 1);
}
