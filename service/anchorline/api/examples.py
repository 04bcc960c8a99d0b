"""The examples of the interactive documentation. They work, in this order, on a new service."""

BANK = {
    "id": "workplace",
    "scales": [{"id": "prose", "preset": "ials-prose"}],
    "items": [
        {"id": "p1", "scale": "prose", "model": "2pl", "a": 0.9, "b": -0.4},
        {"id": "p2", "scale": "prose", "model": "2pl", "key": {"A": 0, "B": 1, "C": 0}},
        {"id": "p3", "scale": "prose", "model": "pcm", "max_score": 2, "thresholds": [-0.5, 0.7]},
    ],
    "blocks": [{"id": "A1", "items": ["p1", "p2"]}, {"id": "B1", "items": ["p3"]}],
    "booklets": [{"id": "1", "blocks": ["A1", "B1"]}],
    "blanks": "block",
}
SCORE = {"booklet": "1", "responses": {"p1": 1, "p2": "B", "p3": 2}}
BATCH = {
    "persons": [{"id": "ann", **SCORE}, {"id": "bo", "booklet": "1", "responses": [0, "A", 1]}]
}
KEY = {"name": "testing platform", "role": "score", "banks": ["workplace"]}
