//! ResNet, with torchvision's names and initial weights.

use aten::{PoolOptions, Result, Tensor};
use aten_nn::init::{self, Fan, Nonlinearity};
use aten_nn::{BatchNorm2d, Conv2d, ConvConfig, Forward, Linear, Module, Sequential};

pub(crate) const CLASSES: i64 = 1000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Depth {
    #[value(name = "18")]
    D18,
    #[value(name = "34")]
    D34,
    #[value(name = "50")]
    D50,
}

fn conv(inputs: i64, outputs: i64, size: i64, stride: i64) -> Result<Conv2d> {
    let config = ConvConfig::new().with_stride([stride]).with_padding([size / 2]).with_bias(false);
    Conv2d::new_with(inputs, outputs, [size], config)
}

/// Two convolutions and a shortcut, or three in a bottleneck.
#[derive(Clone, Module)]
struct Block {
    conv1: Conv2d,
    bn1: BatchNorm2d,
    conv2: Conv2d,
    bn2: BatchNorm2d,
    conv3: Option<Conv2d>,
    bn3: Option<BatchNorm2d>,
    downsample: Option<Sequential>,
}

impl Block {
    /// It is a bottleneck if it is narrower than its output.
    fn new(inputs: i64, width: i64, outputs: i64, stride: i64) -> Result<Self> {
        // The shortcut draws its weights first.
        let mut downsample = None;
        if stride != 1 || inputs != outputs {
            let layers = Sequential::new().with(conv(inputs, outputs, 1, stride)?);
            downsample = Some(layers.with(BatchNorm2d::new(outputs)?));
        }
        let narrows = width < outputs;
        let (size, [first, second]) = if narrows { (1, [1, stride]) } else { (3, [stride, 1]) };
        Ok(Self {
            conv1: conv(inputs, width, size, first)?,
            bn1: BatchNorm2d::new(width)?,
            conv2: conv(width, width, 3, second)?,
            bn2: BatchNorm2d::new(width)?,
            conv3: narrows.then(|| conv(width, outputs, 1, 1)).transpose()?,
            bn3: narrows.then(|| BatchNorm2d::new(outputs)).transpose()?,
            downsample,
        })
    }
}

impl Forward for Block {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let y = self.bn1.forward(self.conv1.forward(x))?;
        let mut y = self.bn2.forward(self.conv2.forward(y.relu_()?))?;
        if let (Some(conv), Some(norm)) = (&self.conv3, &self.bn3) {
            y = norm.forward(conv.forward(y.relu_()?))?;
        }
        let shortcut = self.downsample.as_ref().map_or(Ok(x.clone()), |layers| layers.forward(x));
        y.add_(shortcut)?.relu_().cloned()
    }
}

#[derive(Module)]
pub(crate) struct ResNet {
    conv1: Conv2d,
    bn1: BatchNorm2d,
    layer1: Sequential,
    layer2: Sequential,
    layer3: Sequential,
    layer4: Sequential,
    fc: Linear,
}

impl ResNet {
    pub(crate) fn new(depth: Depth) -> Result<Self> {
        let (blocks, expansion) = match depth {
            Depth::D18 => ([2, 2, 2, 2], 1),
            Depth::D34 => ([3, 4, 6, 3], 1),
            Depth::D50 => ([3, 4, 6, 3], 4),
        };
        let mut channels = 64;
        let mut stage = |number: usize| {
            let width = 64 << number;
            (0..blocks[number]).try_fold(Sequential::new(), |layers, block| {
                let stride = if block == 0 && number > 0 { 2 } else { 1 };
                let inputs = std::mem::replace(&mut channels, width * expansion);
                Block::new(inputs, width, channels, stride).map(|block| layers.with(block))
            })
        };
        let model = Self {
            conv1: conv(3, 64, 7, 2)?,
            bn1: BatchNorm2d::new(64)?,
            layer1: stage(0)?,
            layer2: stage(1)?,
            layer3: stage(2)?,
            layer4: stage(3)?,
            fc: Linear::new(512 * expansion, CLASSES)?,
        };
        for weight in model.parameters().iter().filter(|weight| weight.dim() == 4) {
            init::kaiming_normal_(weight, Fan::Out, Nonlinearity::Relu)?;
        }
        Ok(model)
    }

    /// The scores of each class, for images of sizes `[batch, 3, height, width]`.
    pub(crate) fn forward(&self, images: &Tensor) -> Result<Tensor> {
        let x = self.bn1.forward(self.conv1.forward(images))?;
        let x =
            x.relu_()?.max_pool2d_with([3], PoolOptions::new().with_stride([2]).with_padding([1]));
        let stages = [&self.layer1, &self.layer2, &self.layer3, &self.layer4];
        let x = stages.into_iter().try_fold(x?, |x, stage| stage.forward(x))?;
        self.fc.forward(x.adaptive_avg_pool2d([1])?.flatten(1, -1))
    }
}
