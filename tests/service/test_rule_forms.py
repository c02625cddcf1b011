import polars as pl

RULES = [
    {"name": "pets", "terms": ["cat", "guinea pig"], "then": "animal"},
    {"name": "llm", "guess": "answer"},
    {"name": "old", "probabilities": {"food": "score"}},
]


def test_terms_and_guesses_are_saved_checked_trained_on_and_explained(service):
    rows = [
        {"text": f"note {n} is all about the {word}", "answer": label if n % 4 else "food", "score": score}
        | {"label": label if n < 5 else None}
        for n in range(20)
        for word, label, score in (("cat", "animal", 0.1 + n / 40), ("bread", "food", 0.9 - n / 40))
    ]
    data = {"dataset": service.upload(pl.DataFrame(rows))}
    service.put("/rule-sets/forms", json=RULES).raise_for_status()
    checked = service.post("/rules/check", json={"data": data, "rules": "forms"}).raise_for_status().json()
    assert [rule["coverage"] for rule in checked["rules"]] == [0.5, 1, 0.95]
    id = service.submit({"data": data, "rules": "forms", "seeds": [0], "hyperparameters": {"epochs": 2}})
    assert service.metrics(id)["status"] == "succeeded"
    assert "P(food) = score" in service.get(f"/ui/experiments/{id}").text

    def fired(**request):
        answer = service.post(f"/experiments/{id}/predict?explain=true", **request).raise_for_status().json()
        return [(rule["name"], rule["classes"]) for rule in answer["predictions"][0]["rules"]]

    row = {"text": "a Guinea pig", "answer": "Food", "score": 0.2}
    assert fired(json={"rows": [row]}) == [("pets", ["animal"]), ("llm", ["food"]), ("old", ["animal"])]
    assert fired(json={"rows": [{"text": "a cat"}]}) == [("pets", ["animal"])]
    assert fired(content="text\na cat\n", headers={"Content-Type": "text/csv"}) == [("pets", ["animal"])]
