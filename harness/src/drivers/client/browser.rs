//! The browser that a client under test gets, so that a login needs no person and opens no window.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::Request;
use mcprove_core::wire::headers;
use mcprove_net::connector::SystemConnector;
use mcprove_net::oauth::is_loopback;
use mcprove_net::platform;
use mcprove_net::transport::http_client::HttpClient;
use url::Url;

/// Where the scripted server hears of a URL that the client has opened.
pub const OPENED: &str = "/mcprove/opened";

const MAX_REQUESTS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(5);
/// A client may open the browser before it listens for the answer.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Puts `mcprove browse` into `folder` under the usual names, and gives the variables that lead a client to it.
pub fn install(folder: &Path, port: u16) -> std::io::Result<BTreeMap<String, String>> {
    let words = [std::env::current_exe()?.display().to_string(), "browse".into(), port.to_string()];
    platform::launcher(folder, "open", &words)?;
    let browser = platform::launcher(folder, "xdg-open", &words)?;
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([folder.to_owned()].into_iter().chain(std::env::split_paths(&inherited)));
    let path = path.map_err(std::io::Error::other)?.display().to_string();
    Ok([("BROWSER".to_owned(), browser.display().to_string()), ("PATH".to_owned(), path)].into())
}

/// All that `mcprove browse` does. It returns at once, since a client may wait for its browser before it listens.
pub fn tell_server(port: u16, url: &str) -> std::io::Result<()> {
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    let url: String = url::form_urlencoded::byte_serialize(url.as_bytes()).collect();
    write!(socket, "GET {OPENED}?url={url} HTTP/1.0\r\n\r\n")?;
    socket.read_to_end(&mut Vec::new()).map(drop)
}

/// Follows redirects for as long as they stay on loopback.
pub(super) async fn visit(mut url: Url) {
    let client = HttpClient::new(Arc::new(SystemConnector));
    for _ in 0..MAX_REQUESTS {
        if url.scheme() != "http" || !is_loopback(&url) {
            return;
        }
        let Ok(response) = client.fetch(&url, Request::default(), PATIENCE).await else {
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        };
        match headers::text(response.headers(), "location").and_then(|next| url.join(next).ok()) {
            Some(next) => url = next,
            None => return,
        }
    }
}
