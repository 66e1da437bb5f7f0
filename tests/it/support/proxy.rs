//! A loopback proxy in front of an API server, for faults that a real server cannot be made to show.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use http::{Method, Request, Response, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::run::Target;
use super::{Cluster, Invocation, Run, Running, unique};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The server has not seen the request.
    Before,
    /// The server has answered, and the client has not heard it.
    After,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Closes the connection.
    Drop(Moment),
    /// Answers with this status in the server's stead.
    Answer(u16),
}

/// A request as a script sees it.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    /// With the query.
    pub uri: String,
    /// Which write this is, counted from 1. Dry runs and access reviews are not writes.
    pub write: Option<usize>,
}

impl Call {
    pub fn is_watch(&self) -> bool {
        self.uri.contains("watch=true") || self.uri.contains("watch=1")
    }
}

/// Is asked at both moments of each request. It may block, which holds up that request only.
type Script = Arc<dyn Fn(&Call, Moment) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
struct State {
    scripts: Vec<Script>,
    calls: Vec<Call>,
    faults: Vec<Fault>,
    writes: usize,
    open: usize,
    peak: usize,
}

/// It speaks plain HTTP, and forwards as the cluster handle's user, so `Cluster::audit` shows what got through.
pub struct Proxy {
    state: Arc<Mutex<State>>,
    server: String,
    kubeconfig: PathBuf,
    _runtime: Runtime,
}

impl Proxy {
    /// Passes everything on, until it is given a script.
    pub fn start(cluster: &Cluster) -> Self {
        let runtime = Runtime::new().unwrap();
        let state: Arc<Mutex<State>> = Arc::default();
        let server = runtime.block_on(async {
            let file = Kubeconfig::read_from(cluster.kubeconfig()).unwrap();
            let mut config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            (config.default_retry, config.disable_compression, config.proxy_url) = (false, true, None);
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let server = format!("http://{}", listener.local_addr().unwrap());
            tokio::spawn(serve(listener, config.try_into().unwrap(), state.clone()));
            server
        });
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "proxy",
            "clusters": [{"name": "proxy", "cluster": {"server": server}}],
            "users": [{"name": "proxy", "user": {}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
        });
        let kubeconfig = cluster.kubeconfig().with_file_name(unique("proxy"));
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        Self { state, server, kubeconfig, _runtime: runtime }
    }

    /// Spoils about `percent` of the requests, watches aside, with both kinds of drop, 429 and 503.
    ///
    /// The choice depends on the seed, the request and how often it has been made, and not on timing.
    pub fn flaky(cluster: &Cluster, seed: u64, percent: u64) -> Self {
        const FAULTS: [Fault; 4] =
            [Fault::Drop(Moment::Before), Fault::Drop(Moment::After), Fault::Answer(429), Fault::Answer(503)];
        let tries: Mutex<HashMap<String, u64>> = Mutex::default();
        let proxy = Self::start(cluster);
        proxy.script(move |call, moment| {
            if moment == Moment::After || call.is_watch() {
                return None;
            }
            let request = format!("{} {}", call.method, call.uri.split('?').next().unwrap());
            let mut hasher = DefaultHasher::new();
            (seed, &request).hash(&mut hasher);
            tries.lock().unwrap().entry(request).and_modify(|count| *count += 1).or_default().hash(&mut hasher);
            let roll = hasher.finish();
            (roll % 100 < percent).then_some(FAULTS[(roll / 100 % 4) as usize])
        });
        proxy
    }

    /// Adds a script. Scripts are asked in order, until one names a fault.
    pub fn script(&self, script: impl Fn(&Call, Moment) -> Option<Fault> + Send + Sync + 'static) {
        self.state.lock().unwrap().scripts.push(Arc::new(script));
    }

    /// Calls back at the `number`th write from now, which waits meanwhile and then goes on.
    pub fn on_write(&self, number: usize, when: Moment, callback: impl Fn() + Send + Sync + 'static) {
        let wanted = self.writes() + number;
        self.script(move |call, moment| {
            if call.write == Some(wanted) && moment == when {
                callback();
            }
            None
        });
    }

    /// Runs the command through the proxy and kills it, with exit 137, at its `number`th write if it gets that far.
    /// That write is the last to reach the server, or with `Moment::Before`, the first not to.
    pub fn kill_at_write(&self, number: usize, when: Moment, command: Invocation) -> Run {
        let wanted = self.writes() + number;
        let pid: Arc<OnceLock<Pid>> = Arc::default();
        let victim = pid.clone();
        let killer: Script = Arc::new(move |call, moment| {
            if call.write? == wanted && moment == when {
                rustix::process::kill_process(*victim.wait(), Signal::KILL).unwrap();
                return Some(Fault::Drop(moment));
            }
            (call.write? > wanted).then_some(Fault::Drop(Moment::Before))
        });
        // First, so that no other script's fault can take its turn.
        self.state.lock().unwrap().scripts.insert(0, killer);
        let running = command.on(self).spawn();
        pid.set(running.pid()).unwrap();
        let run = running.wait();
        self.state.lock().unwrap().scripts.remove(0);
        run
    }

    /// Every request that arrived, spoilt or not.
    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().calls.clone()
    }

    pub fn writes(&self) -> usize {
        self.state.lock().unwrap().writes
    }

    /// The faults that it has caused, so that a test can be sure that there were some.
    pub fn faults(&self) -> Vec<Fault> {
        self.state.lock().unwrap().faults.clone()
    }

    /// The most connections that were open at once.
    pub fn peak_connections(&self) -> usize {
        self.state.lock().unwrap().peak
    }
}

impl Target for Proxy {
    fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    fn server(&self) -> &str {
        &self.server
    }
}

async fn serve(listener: TcpListener, upstream: kube::Client, state: Arc<Mutex<State>>) {
    while let Ok((stream, _)) = listener.accept().await {
        let (upstream, state) = (upstream.clone(), state.clone());
        tokio::spawn(async move {
            {
                let mut state = state.lock().unwrap();
                state.open += 1;
                state.peak = state.peak.max(state.open);
            }
            let _ = stream.set_nodelay(true);
            let service = hyper::service::service_fn(|request| forward(request, &upstream, &state));
            let _ = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
            state.lock().unwrap().open -= 1;
        });
    }
}

/// An error closes the connection with no answer.
async fn forward(
    request: Request<Incoming>,
    upstream: &kube::Client,
    state: &Mutex<State>,
) -> io::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let uri = head.uri.to_string();
    let is_write = head.method != Method::GET && !uri.contains("dryRun=") && !head.uri.path().ends_with("reviews");
    let (call, scripts) = {
        let mut state = state.lock().unwrap();
        state.writes += usize::from(is_write);
        let call = Call { method: head.method.clone(), uri, write: is_write.then_some(state.writes) };
        state.calls.push(call.clone());
        (call, state.scripts.clone())
    };
    let ask = |moment: Moment| tokio::task::block_in_place(|| scripts.iter().find_map(|script| script(&call, moment)));
    let cause = |fault: Fault| {
        state.lock().unwrap().faults.push(fault);
        match fault {
            Fault::Drop(_) => Err(io::ErrorKind::ConnectionReset.into()),
            Fault::Answer(code) => Ok(refusal(code)),
        }
    };
    let planned = ask(Moment::Before);
    if let Some(fault @ (Fault::Drop(Moment::Before) | Fault::Answer(_))) = planned {
        return cause(fault);
    }
    head.headers.remove(header::HOST);
    let answer = upstream.send(Request::from_parts(head, body.into())).await.map_err(io::Error::other)?;
    ask(Moment::After).or(planned).map_or(Ok(answer), cause)
}

/// As the server words it: flow control answers in plain text, and all else with a Status.
fn refusal(code: u16) -> Response<Body> {
    let response = Response::builder().status(code);
    if code == 429 {
        let text = Bytes::from("Too many requests, please try again later.\n");
        return response.header(header::RETRY_AFTER, "1").body(text.into()).unwrap();
    }
    let phrase = http::StatusCode::from_u16(code).unwrap().canonical_reason().unwrap();
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": phrase.replace(' ', ""), "message": phrase,
    });
    response.header(header::CONTENT_TYPE, "application/json").body(Bytes::from(status.to_string()).into()).unwrap()
}
