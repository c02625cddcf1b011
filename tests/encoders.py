"""A tiny sentence encoder with random weights, so that no test needs the model hub."""

import json

import polars as pl
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import nn

ANIMALS = ["horse", "tiger", "rabbit", "donkey", "monkey", "turtle"]
FOODS = ["pizza", "bread", "noodles", "pasta", "cheese", "salad"]
ENGLISH = [*ANIMALS, *FOODS, "something", "about", "the"]
GERMAN = ["pferd", "kaninchen", "nudeln", "etwas", "schildkrote", "kuchen"]
WIDTH, WINDOW = 16, 10


class TinyEncoder:
    """It is saved in `folder` as sentence-transformers saves a BERT. It groups the foods, and the animals."""

    def __init__(self, folder, words=ENGLISH):
        letters = [mark + letter for letter in "abcdefghijklmnopqrstuvwxyz" for mark in ("", "##")]
        vocabulary = {token: id for id, token in enumerate(["[UNK]", "[CLS]", "[SEP]", *words, *letters])}
        self.name, self.tokenizer = str(folder), Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
        self.tokenizer.add_special_tokens(["[UNK]", "[CLS]", "[SEP]"])
        self.tokenizer.normalizer = normalizers.BertNormalizer()
        self.tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        self.tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.words, self.positions = torch.randn(len(vocabulary), WIDTH), torch.randn(32, WIDTH) / 4
            for group in (ANIMALS, FOODS):
                self.words[[vocabulary[word] for word in group if word in vocabulary]] += 5 * torch.randn(WIDTH)
            self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 32, 0, "gelu", layer_norm_eps=1e-12)
        folder.mkdir(parents=True)
        self.tokenizer.save(str(folder / "tokenizer.json"))
        config = {"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 32}
        (folder / "config.json").write_text(json.dumps(config))
        (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": WINDOW}))
        save_file({name: array.detach().clone() for name, array in self._weights()}, folder / "model.safetensors")

    def _weights(self):
        yield "embeddings.word_embeddings.weight", self.words
        yield "embeddings.position_embeddings.weight", self.positions
        yield "embeddings.LayerNorm.weight", torch.ones(WIDTH)
        yield "embeddings.LayerNorm.bias", torch.zeros(WIDTH)
        layer = self.layer
        modules = {"attention.output.dense": layer.self_attn.out_proj, "attention.output.LayerNorm": layer.norm1}
        modules |= {"intermediate.dense": layer.linear1, "output.dense": layer.linear2, "output.LayerNorm": layer.norm2}
        for part in ("weight", "bias"):
            thirds = getattr(layer.self_attn, f"in_proj_{part}").chunk(3)
            for name, array in zip(("query", "key", "value"), thirds, strict=True):
                yield f"encoder.layer.0.attention.self.{name}.{part}", array
            for name, module in modules.items():
                yield f"encoder.layer.0.{name}.{part}", getattr(module, part)

    def pooled(self, text):
        """What torch makes of a text that fits the window, before it is scaled to length 1."""
        ids = self.tokenizer.encode(text).ids
        inputs = nn.functional.layer_norm(self.words[ids] + self.positions[: len(ids)], [WIDTH], eps=1e-12)
        return self.layer(inputs).mean(dim=0).detach().numpy()


def sentences(words):
    texts = [f"{opening} {word}" for word in words for opening in ("something about the", "about something about")]
    labels = ["animal" if word in ANIMALS else "food" for word in words for _ in range(2)]
    return pl.DataFrame({"text": texts, "label": labels})


TRAINING, UNSEEN = sentences(ANIMALS[:4] + FOODS[:4]), sentences(ANIMALS[4:] + FOODS[4:])
