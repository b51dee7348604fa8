"""Imported models whose inputs and outputs are not one float sample and one row of scores."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from radaredge import api
from radaredge.edge import load
from radaredge.graph.executor import evaluate
from radaredge.importers.sections import is_dft
from radaredge.system.errors import InputError

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning", "ignore::torch.jit.TracerWarning"
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def exported(module, folder, *samples, **settings):
    torch.onnx.export(module.eval(), samples, folder / "model.onnx", dynamo=False, **settings)
    return folder / "model.onnx"


def own_scores(module, *inputs):
    return module.eval()(*inputs).detach().numpy()


def pooled(channels=4):
    return nn.Sequential(nn.Conv2d(1, channels, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


class TwoMaps(nn.Module):
    def __init__(self):
        super().__init__()
        self.doppler, self.angle, self.classes = pooled(), pooled(), nn.Linear(8, 3)

    def forward(self, rd, ra):
        return self.classes(torch.cat([self.doppler(rd), self.angle(ra.float() / 100)], 1))


def two_maps(count=40):
    return torch.randn(count, 1, 8, 6), torch.randint(-300, 300, (count, 1, 8, 10), dtype=torch.int16)


def test_two_inputs_are_found_by_name_in_files_and_in_dicts(tmp_path):
    module, (rd, ra) = TwoMaps(), two_maps()
    free = {"rd": {0: "n", 2: "ranges"}, "ra": {0: "n", 2: "ranges"}}
    file = exported(module, tmp_path, rd[:1], ra[:1], input_names=["rd", "ra"], dynamic_axes=free)
    np.savez(tmp_path / "data.npz", ra=ra[:, 0], rd=rd)
    bundle = api.export(file, tmp_path / "bundle", data=tmp_path / "data.npz", max_drop=100)
    model, expected = load(bundle, "native-fp32"), own_scores(module, rd, ra)
    np.testing.assert_allclose(model.scores({"ra": ra, "rd": rd}), expected, atol=1e-5)
    np.testing.assert_allclose(model.scores(model.read(tmp_path / "data.npz")), expected, atol=1e-5)
    with pytest.raises(InputError, match=r"ra has shape \(40, 1, 10, 8\)"):
        model.scores({"ra": ra.mT, "rd": rd})
    with pytest.raises(InputError, match="an array for each of the model's inputs, rd, ra"):
        model.scores({"rd": rd})


def test_a_module_of_two_arguments():
    module, (rd, ra) = TwoMaps(), two_maps()
    run = api.import_model(module, ((rd, ra), np.arange(40) % 3), max_drop=100)
    joined = torch.cat([rd.flatten(1), ra.flatten(1)], 1).numpy()
    np.testing.assert_allclose(evaluate(run.contents.graph, joined), own_scores(module, rd, ra), atol=1e-5)


def test_fractions_are_refused_for_an_input_of_integers(tmp_path):
    rd, ra = two_maps()
    file = exported(TwoMaps(), tmp_path, rd[:1], ra[:1], input_names=["rd", "ra"])
    with pytest.raises(InputError, match="takes ra as int16, but the data has fractions"):
        api.import_model(file, {"rd": rd, "ra": ra / 7})


def test_free_sizes_come_from_the_option_or_the_data(tmp_path):
    module, x = nn.Sequential(pooled(), nn.Linear(4, 3)), torch.randn(30, 1, 7, 9)
    file = exported(module, tmp_path, x[:1], input_names=["x"], dynamic_axes={"x": {0: "n", 2: "h", 3: "w"}})
    with pytest.raises(InputError, match=r"dynamic axes, \(1, \?, \?\)"):
        api.import_model(file)
    with pytest.raises(InputError, match=r"not \(3, 7, 9\)"):
        api.import_model(file, input_shape=(3, 7, 9))
    for settings in (
        {"input_shape": (7, 9)},
        {"input_shape": (1, 1, 7, 9)},
        {"data": x[:, 0], "max_drop": 100},
    ):
        graph = api.import_model(file, **settings).contents.graph
        np.testing.assert_allclose(evaluate(graph, x.numpy()), own_scores(module, x), atol=1e-5)


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.one, self.other = nn.Linear(5, 3), nn.Linear(5, 4)

    def forward(self, x):
        return self.one(x), self.other(x)


def test_one_of_several_outputs(tmp_path):
    file = exported(TwoHeads(), tmp_path, torch.zeros(1, 5), output_names=["gait", "person"])
    with pytest.raises(InputError, match=r"gait .*, person .*; name that of the class scores"):
        api.import_model(file)
    assert len(api.import_model(file, output="person").classes) == 4
    run = api.import_model(
        exported(TwoHeads(), tmp_path, torch.zeros(1, 5), output_names=["logits", "embedding"])
    )
    assert len(run.classes) == 3 and "logits was taken" in str(run)


class Encoder(nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        self.token = nn.Parameter(torch.randn(1, 1, 8))
        self.attention, self.classes = nn.MultiheadAttention(8, 2, batch_first=True), nn.Linear(8, 3)
        self.lstm = nn.LSTM(4, 8, batch_first=batch_first)

    def forward(self, x):
        states = self.lstm(x)[0] if self.lstm.batch_first else self.lstm(x)[0].transpose(0, 1)
        tokens = torch.cat([self.token.expand(states.shape[0], -1, -1), states], 1)
        return self.classes(self.attention(tokens, tokens, tokens)[0][:, 0])


def test_a_fixed_batch_costs_no_more_than_one_sample(tmp_path):
    module, x = Encoder(), torch.randn(4, 7, 4)
    graph = api.import_model(exported(module, tmp_path, x)).contents.graph
    np.testing.assert_allclose(evaluate(graph, x.numpy()), own_scores(module, x), atol=1e-5)
    assert graph.shapes[graph.nodes_of("Recurrent")[0].name] == (7, 1, 8)


def test_time_before_the_batch(tmp_path):
    module, x = Encoder(batch_first=False), torch.randn(7, 5, 4)
    graph = api.import_model(exported(module, tmp_path, x[:, :1])).contents.graph
    np.testing.assert_allclose(evaluate(graph, x.transpose(0, 1).numpy()), own_scores(module, x), atol=1e-5)


def test_float16_weights(tmp_path):
    module, x = nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 3)).half(), torch.randn(9, 5)
    graph = api.import_model(exported(module, tmp_path, x[:1].half())).contents.graph
    np.testing.assert_allclose(evaluate(graph, x.numpy()), own_scores(module.float(), x), atol=1e-5)


class Spectrum(nn.Module):
    def __init__(self):
        super().__init__()
        spectra = torch.fft.rfft(torch.diag(torch.hann_window(64)))
        self.register_buffer("dft", torch.cat([spectra.real, spectra.imag], 1))
        self.first, self.classes = nn.Linear(33, 8), nn.Linear(8, 3)

    def forward(self, x):
        power = (x @ self.dft).square()
        return self.classes(self.first((power[:, :33] + power[:, 33:] + 1).log()).relu())


def test_the_front_end_takes_in_a_dft_matrix_and_what_the_user_names(tmp_path):
    file = exported(Spectrum(), tmp_path, torch.zeros(1, 64))

    def quantized_layers(**settings):
        graph = api.import_model(file, **settings).contents.graph
        return [node.name for node in graph.nodes_of("Dense") if node.section == "network"]

    assert quantized_layers() == ["/first/Gemm", "/classes/Gemm"]
    assert quantized_layers(front_end_until="/Relu") == ["/classes/Gemm"]
    with pytest.raises(InputError, match="the nearest are /Relu"):
        api.import_model(file, front_end_until="relu")


@pytest.mark.parametrize("length", [16, 50, 256])
def test_dft_matrices_are_told_from_learned_ones(length):
    rows = np.fft.fftshift(np.fft.fft(np.diag(np.hamming(length))), axes=1).T
    assert is_dft(rows.real) and is_dft(np.block([[rows.real, -rows.imag], [rows.imag, rows.real]]))
    assert is_dft(np.stack([rows.real, rows.imag], axis=1).reshape(-1, 1, 1, length))
    noise = np.random.default_rng(0).normal(size=rows.shape)
    assert not any(map(is_dft, (noise, noise.cumsum(axis=1), np.eye(length), rows.real + 0.2 * noise)))


def test_every_operator_that_costs_a_variant_is_named_before_the_data_is_read(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 18]>
        odd (float[1, 3, 3] x) => (float[1, 1] y) <int64[2] shape = {1, 1}> {
            volume = Det(x)
            folded = Asinh(volume)
            y = Reshape(folded, shape)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    updates = []
    with pytest.raises(InputError, match="no such folder or file"):
        api.import_model(tmp_path / "model.onnx", tmp_path / "absent.npz", progress=updates.append)
    (told,) = (update.detail for update in updates if update.stays)
    assert "will get the variants onnx-fp32." in told
    assert "native-fp32" in told and "operator Det" in told and "operator Asinh" in told
