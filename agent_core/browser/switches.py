"""The command-line switches that a local Chromium is started with."""

from importlib.metadata import version

# All traffic is meant to pass a run's proxy: the browser resolves no name and sends no UDP of its own.
PROXY_ONLY = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
)
# Even headless, each window loads its address bar's pop-ups in a process of their own.
ADDRESS_BAR = ("WebUIOmniboxPopup", "WebUIOmniboxAimPopup")
PLAYWRIGHT_RELEASE = "1.66.1"
DISABLED_BY_PLAYWRIGHT = (
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "TcpPortRandomizationWin",
    "ThirdPartyStoragePartitioning",
    "msEdgeUpdateLaunchServicesPreferredVersion",
    "msForceBrowserSignIn",
)


def without_address_bar() -> list[str]:
    """Chromium heeds only the last such switch, so ours must repeat Playwright's.

    Another release may disable other features, and needs them more than we need the saving.
    """
    if version("playwright") != PLAYWRIGHT_RELEASE:
        return []
    return [f"--disable-features={','.join(DISABLED_BY_PLAYWRIGHT + ADDRESS_BAR)}"]
