def record(source, target, seed, accuracy, label="gcn"):
    figures = {"fit_seconds": 2.0, "accuracy": accuracy, "oracle_accuracy": accuracy + 0.1}
    named = {"label": label, "method": label, "recipe": None, "analysis": "", "variation": ""}
    return named | {"source": source, "target": target, "seed": seed, "figures": figures}
