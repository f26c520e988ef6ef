//! The `test`, `set` and `target` lines that open a file.

/// A header line, without its keyword.
#[derive(Clone, Debug)]
pub struct Line {
    /// Its number, counted from 1.
    pub number: usize,
    /// Its words, of which there is at least one.
    pub words: Vec<String>,
}

/// The lines that open a file.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The `test` lines.
    pub tests: Vec<Line>,
    /// The `set` lines. Each applies to the `target` lines below it.
    pub sets: Vec<Line>,
    /// The `target` lines.
    pub targets: Vec<Line>,
}

impl Header {
    /// Reads the header, and gives the text with those lines left empty.
    pub(crate) fn split(text: &str) -> (Self, String) {
        let (mut header, mut body) = (Self::default(), String::with_capacity(text.len()));
        let mut lines = text.split_inclusive('\n').zip(1..);
        for (line, number) in lines.by_ref() {
            let mut words = line.split(';').next().unwrap_or_default().split_whitespace();
            let (keyword, words) = (words.next(), Vec::from_iter(words.map(String::from)));
            let list = match keyword {
                None | Some("feature") => {
                    body.push_str(line);
                    continue;
                }
                Some("test") if !words.is_empty() => &mut header.tests,
                Some("set") if !words.is_empty() => &mut header.sets,
                Some("target") if !words.is_empty() => &mut header.targets,
                Some(_) => {
                    body.push_str(line);
                    break;
                }
            };
            list.push(Line { number, words });
            body.push('\n');
        }
        body.extend(lines.map(|(line, _)| line));
        (header, body)
    }
}
