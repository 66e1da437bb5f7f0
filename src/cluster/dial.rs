//! A client made of kube's parts. kube's own builder takes no TLS settings from outside.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tower::{BoxError, Service, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::error::describe;

/// For the connection, any tunnel and the handshake together.
const CONNECTING: Duration = Duration::from_secs(10);

/// It never retries. `config` must name no credential plugin, which kube would run.
pub fn client(config: &Config, tls: ClientConfig) -> Result<Client, String> {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    let Some(proxy) = config.proxy_url.clone() else { return over(direct, config, tls) };
    let login = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
    let login = login.map(|(login, _)| login.split_once(':').unwrap_or((login, "")));
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = login.map(|(user, password)| (decoded(user), decoded(password)));
    if proxy.scheme_str().is_some_and(|scheme| scheme.starts_with("socks5")) {
        let socks = SocksV5::new(proxy, direct);
        return over(
            login.into_iter().fold(socks, |socks, (user, password)| socks.with_auth(user, password)),
            config,
            tls,
        );
    }
    let header = login.and_then(|(user, password)| {
        HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))).ok()
    });
    let tunnel = Tunnel::new(proxy, secured(direct, tls.clone(), None));
    over(header.into_iter().fold(tunnel, Tunnel::with_auth), config, tls)
}

/// Adds TLS for an `https` URL.
fn secured<C>(connector: C, tls: ClientConfig, name: Option<ServerName<'static>>) -> HttpsConnector<C> {
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    let builder = match name {
        Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
        None => builder,
    };
    builder.enable_http1().wrap_connector(connector)
}

fn over<C>(connector: C, config: &Config, tls: ClientConfig) -> Result<Client, String>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: std::error::Error + Send + Sync + 'static,
{
    let name = config.tls_server_name.clone().map(ServerName::try_from).transpose();
    let name = name.map_err(|_| "tls-server-name is neither a host name nor an address")?;
    let mut connector = TimeoutConnector::new(secured(connector, tls, name));
    connector.set_connect_timeout(Some(CONNECTING));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(!config.disable_compression))
        .option_layer(config.auth_layer().map_err(|error| describe(&error))?)
        .layer(config.extra_headers_layer().map_err(|_| "the user or a group to act as has no valid name")?)
        .map_err(BoxError::from)
        .service(Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build::<_, Body>(connector));
    Ok(Client::new(service, &config.default_namespace))
}
