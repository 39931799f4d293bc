"""Embeds each line of text with MiniLM on the CPU, as Parquet with a column of 384 floats. The model is 90 MB.

kubereduce run examples/embed.py --input examples/data/text --output embeddings
"""

# /// script
# dependencies = ["huggingface-hub", "onnxruntime", "tokenizers>=1,<2"]
# ///
from functools import partial

import numpy as np
import onnxruntime
import polars as pl
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

import kubereduce as kr


class Embedder:
    def __init__(self, model):
        """Runs once in each worker process."""
        self.tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # There is a worker for each core.
        self.session = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model.onnx"), options)

    def __call__(self, frame):
        tokens = self.tokenizer.encode_batch(frame["line"].to_list(), padding=Padding(), truncation=Truncation(256))
        ids, mask = np.array([each.ids for each in tokens]), np.array([each.attention_mask for each in tokens])
        [states] = self.session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
        vectors = states.sum(axis=1, where=mask[:, :, None] == 1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return frame.select(key=None, value=pl.struct(text="line", embedding=pl.Series(vectors)))


def main(job: kr.Job, model: str = "Xenova/all-MiniLM-L6-v2"):
    job.read(format="text").map_batches(partial(Embedder, model), batch_size=64).write(format="parquet")
