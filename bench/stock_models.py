"""What a practitioner would try first: stock scikit-learn, fitted to the source alone."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import ensemble
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression

from tougda_fast.data import FeatureCoder


def stock_probabilities(source, target, seed):
    """For nodes, or for SMILES files. None for other sets of graphs, which have no usual table."""
    if source.ptr is None:
        model, tables = _for_nodes((source, target), seed)
    elif source.name.endswith((".csv", ".csv.gz")):
        model = ensemble.ExtraTreesClassifier(150, max_features=0.1, random_state=seed)
        tables = [_molecule_table(domain) for domain in (source, target)]
    else:
        return None
    model.fit(tables[0][source.labelled], source.y[source.labelled])
    return model.predict_proba(tables[1])


def _for_nodes(pair, seed):
    """Own features and the neighbours' mean: a linear model for words, and boosting for tables."""
    coder = FeatureCoder.fit([domain.x for domain in pair])
    features = [sp.csr_array(coder.transform(domain.x)) for domain in pair]
    is_text, tables = coder.width > 200, []
    if is_text:
        features = [*map(TfidfTransformer().fit(features[0]).transform, features)]
    for domain, x in zip(pair, features, strict=True):
        senders, receivers = domain.edge_index.numpy()
        degrees = np.bincount(receivers, minlength=domain.num_nodes)
        mean = sp.csr_array((1 / degrees[receivers], (receivers, senders)), (len(degrees),) * 2)
        table = sp.hstack([x, mean @ x], format="csr")
        tables.append(table if is_text else np.column_stack([table.toarray(), degrees]))
    if is_text:
        return LogisticRegression(C=10, max_iter=200), tables
    return ensemble.HistGradientBoostingClassifier(random_state=seed), tables


def _molecule_table(domain):
    """Morgan counts of radius 2 in 1,024 bins, and the descriptors that the reader computes."""
    from rdkit.Chem import MolFromSmiles
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    count = GetMorganGenerator(radius=2, fpSize=1024).GetCountFingerprintAsNumPy
    counts = [count(MolFromSmiles(smiles)) for smiles in pd.read_csv(domain.name)["smiles"]]
    return np.column_stack([counts, domain.graph_attr.numeric])
