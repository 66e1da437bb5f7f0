//! A small HTTP server on loopback, and a client for setting up others.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

/// A request or a response.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// Such as `GET /a HTTP/1.0` or `HTTP/1.0 200 OK`.
    pub start: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Message {
    pub fn request(method: &str, path: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { start: format!("{method} {path} HTTP/1.0"), headers: BTreeMap::new(), body: body.into() }
    }

    pub fn response(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { start: format!("HTTP/1.0 {status} Status"), headers: BTreeMap::new(), body: body.into() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// A request's path and query, or a response's status.
    pub fn target(&self) -> &str {
        self.start.split(' ').nth(1).unwrap_or("")
    }

    /// Sends a request to `host:port`.
    pub fn send(&self, address: &str) -> Self {
        let mut stream = TcpStream::connect(address).unwrap();
        // HTTP/1.0 is never answered in chunks.
        Self { start: self.start.replace("HTTP/1.1", "HTTP/1.0"), ..self.clone() }
            .with("host", address)
            .write(&mut stream);
        let mut reader = BufReader::new(stream);
        let mut response = Self::head(&mut reader);
        reader.read_to_end(&mut response.body).unwrap();
        response
    }

    fn head(reader: &mut impl BufRead) -> Self {
        let mut lines = reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let start = lines.next().unwrap_or_default();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        Self { start, headers: lines.filter_map(header).collect(), body: Vec::new() }
    }

    fn write(self, stream: &mut TcpStream) {
        let length = self.body.len().to_string();
        let message = self.with("content-length", &length).with("connection", "close");
        let headers: String = message.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let _ = stream.write_all(&[format!("{}\r\n{headers}\r\n", message.start).as_bytes(), &message.body].concat());
    }
}

pub struct Web {
    /// `127.0.0.1:PORT`
    pub address: String,
    files: Arc<Mutex<BTreeMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<Message>>>,
    is_over: Arc<AtomicBool>,
}

impl Web {
    /// Serves what is `put`.
    pub fn new() -> Self {
        Self::answering(|_| None)
    }

    /// `answer` comes first. Where it gives None, the files answer.
    pub fn answering(answer: impl Fn(&Message) -> Option<Message> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self {
            address: listener.local_addr().unwrap().to_string(),
            files: Arc::default(),
            requests: Arc::default(),
            is_over: Arc::default(),
        };
        let (files, requests, is_over) = (web.files.clone(), web.requests.clone(), web.is_over.clone());
        let serve = Arc::new(move |mut stream: TcpStream| {
            let mut reader = BufReader::new(&stream);
            let mut request = Message::head(&mut reader);
            let _ = reader.take(request.header("content-length").parse().unwrap_or(0)).read_to_end(&mut request.body);
            requests.lock().unwrap().push(request.clone());
            let file = || {
                files
                    .lock()
                    .unwrap()
                    .get(request.target().split('?').next().unwrap())
                    .map(|file| Message::response(200, file.clone()))
            };
            answer(&request).or_else(file).unwrap_or_else(|| Message::response(404, "")).write(&mut stream);
        });
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_over.load(Ordering::SeqCst)) {
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        web
    }

    /// Returns the file's URL.
    pub fn put(&self, path: &str, content: impl Into<Vec<u8>>) -> String {
        self.files.lock().unwrap().insert(path.into(), content.into());
        self.url(path)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> Vec<Message> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(&self.address);
    }
}
