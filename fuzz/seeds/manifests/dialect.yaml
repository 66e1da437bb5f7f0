a: &x [0644, 0x1F, 1_000, 1e3, -.5, yes, ~, "q\u00e9\n", 'it''s', !!binary aGk=, !!int "1"]
b: {<<: [{c: 1}, {d: *x}], 8080: on}
? e
: |+
  text

f: >-
  folded
  text
...
--- # next
- {"json": [1.0, null]}
