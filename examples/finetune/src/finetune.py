"""Fine-tunes DistilGPT2 on the lines of the .txt files in a folder."""

import json
import os
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(NAME)
tokenizer.pad_token = tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(NAME).to(device).train()
lines = [line for file in sorted(Path(sys.argv[1]).glob("*.txt")) for line in file.read_text().splitlines() if line]
optimizer, losses = torch.optim.AdamW(model.parameters(), lr=1e-4), []
for step in range(int(os.environ.get("STEPS", "8"))):
    chosen = [lines[index] for index in torch.randperm(len(lines))[:8]]
    batch = tokenizer(chosen, return_tensors="pt", padding=True, truncation=True, max_length=128).to(device)
    loss = model(**batch, labels=batch.input_ids.masked_fill(batch.attention_mask == 0, -100)).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item())
    print(f"step {step}: loss {losses[-1]:.2f}")
output = Path(os.environ["OUTPUT_DIR"])
model.save_pretrained(output / "model")
(output / "metrics.json").write_text(json.dumps({"first_loss": losses[0], "last_loss": losses[-1]}))
