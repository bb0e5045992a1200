"""SetFit's side of few_shot_peer.py. It runs in SetFit's own environment: a JSON job in, classes out."""

import json
import sys
import tempfile

import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Batches of 16 pairs. It is twice the steps of the `cpu` recipe.
STEPS = 120

if __name__ == "__main__":
    job = json.load(sys.stdin)
    model = SetFitModel.from_pretrained(MODEL)
    rows = Dataset.from_dict({"text": job["texts"], "label": job["labels"]})
    with tempfile.TemporaryDirectory() as scratch:
        arguments = TrainingArguments(
            scratch,
            num_iterations=20,
            max_steps=STEPS,
            seed=job["seed"],
            save_strategy="no",
            report_to="none",
        )
        encoder = model.model_body[0].auto_model
        # As in kohate. The table is four fifths of the weights, and most of a step's time.
        encoder.embeddings.word_embeddings.requires_grad_(False)
        trainer = Trainer(model, arguments, train_dataset=rows)
        if torch.cpu._is_avx512_bf16_supported():
            encoder.forward = torch.autocast("cpu", torch.bfloat16)(encoder.forward)
        trainer.train()
    print(json.dumps(model.predict(job["test"], as_numpy=True, use_labels=False).tolist()))
